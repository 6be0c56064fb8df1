"""What is measured in a window of speech. `cues.py` lists the cues."""
