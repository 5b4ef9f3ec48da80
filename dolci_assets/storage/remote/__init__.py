"""Execution of shard tasks on the nodes of a Ray cluster."""
