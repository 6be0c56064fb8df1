"""Adapts a model to labelled recordings, with only the base install."""
