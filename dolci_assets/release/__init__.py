"""Drafts, manifests, cards, publishing and exports."""
