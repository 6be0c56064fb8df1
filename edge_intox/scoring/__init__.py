"""From a driver's windows to an LLR, and from that to a state."""
