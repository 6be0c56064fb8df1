"""Speaker verification, and who is driving."""
