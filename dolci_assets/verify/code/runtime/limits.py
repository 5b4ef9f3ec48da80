"""Resource limits for one run of a program."""

TIME_LIMIT_SECONDS = 10.0
"""CPU time plus sleep time. Waiting for a core does not count."""
WALL_TIMEOUT_FACTOR = 6
"""A run is undecided after this multiple of `TIME_LIMIT_SECONDS` in wall-clock time."""
MEMORY_BYTES = 2 << 30
FILE_BYTES = 64 << 20
"""Applies to stdout, one return value, one file, and the working directory in total."""
DIRECTORY_ENTRIES = 2000
OPEN_FILES = 64
STACK_BYTES = 120 << 20
SPARE_THREADS = 256
