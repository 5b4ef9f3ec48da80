"""Subsets, splits, quotas, and the loop that selects a release's rows."""
