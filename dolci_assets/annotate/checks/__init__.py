"""Detectors that take the text of a single turn."""
