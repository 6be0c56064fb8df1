"""Files that people write by hand, and files that only their owner may read."""
