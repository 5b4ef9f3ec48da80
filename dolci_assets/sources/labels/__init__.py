"""Inference of what a source's labels and scores mean, from all of their values."""
