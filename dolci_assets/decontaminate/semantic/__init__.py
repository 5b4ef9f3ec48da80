"""The search for translated and reworded benchmark items."""
