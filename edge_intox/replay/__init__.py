"""Recordings through the detector, each as one trip."""
