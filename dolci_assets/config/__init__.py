"""The project file, its lock, and the licence rules for sources."""
