"""A model folder, and extracting features with it."""
