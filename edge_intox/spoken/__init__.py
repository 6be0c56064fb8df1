"""The check and the enrollment in a van with no screen: what the device says, and when."""
