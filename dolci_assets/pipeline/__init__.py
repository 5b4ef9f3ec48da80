"""The stage graph of a project, and one build of it."""
