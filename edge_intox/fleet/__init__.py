"""The office of a pilot: vans' messages and breath tests in a database, and what they show."""
