"""Gated, reproducible post-training data from pinned sources."""

__version__ = "0.2.0"
