"""The 8-gram and semantic searches for protected benchmark items."""
