"""Language and domain labels, and the features that filters and gates read."""
