"""A trip: its state from beginning to end, the health of its input, and its saved form."""
