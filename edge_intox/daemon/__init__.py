"""The always-on service, and the socket through which commands reach it. Start at service.py."""
