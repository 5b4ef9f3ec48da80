"""Clustering of exact duplicates, near duplicates and translations."""
