"""Shared by all Numba kernels: compilation, hashing and access to Arrow buffers."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dolci_assets import __version__
from dolci_assets.file_utils import hash_file, hash_json

Array = NDArray[Any]

ZERO = np.uint64(0)
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@cache
def _hash_source(path: str) -> str:
    return hash_json([__version__, hash_file(Path(path))])[:8]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled once and cached on disk. It releases the GIL, so threads run it in parallel.

    Write plain loops: each NumPy function in a kernel adds seconds to a user's first build.
    """
    # Numba names its cache files after this, and unpickles one before it checks whether it is
    # stale. A file from another version may name a class that has moved, and would then crash.
    function.__qualname__ += f"_{_hash_source(function.__code__.co_filename)}"
    decorator = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    return cast(Function, decorator(function))


@kernel
def mix_bits(value: Any) -> Any:
    """Mix the bits of a 64-bit value."""
    value = (value ^ (value >> np.uint64(32))) * HASH_MULTIPLIER
    return value ^ (value >> np.uint64(29))


@kernel
def combine_hash(state: Any, value: Any) -> Any:
    """Add `value` to the order-dependent hash `state`."""
    return mix_bits(state * HASH_MULTIPLIER + np.uint64(value) + HASH_MULTIPLIER)


@kernel
def hash_segments(values: Array, offsets: Array) -> Array:
    """Return one hash for each group `values[offsets[i]:offsets[i + 1]]`."""
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    for group in range(len(hashes)):
        for index in range(offsets[group], offsets[group + 1]):
            hashes[group] = combine_hash(hashes[group], values[index])
    return hashes


def compute_offsets(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def get_utf8_buffers(texts: pa.Array) -> tuple[Array, Array]:
    """Return the UTF-8 bytes of all texts, and their offsets. A null is an empty text."""
    texts = texts.cast(pa.large_string()).fill_null("")
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets or bytes(8), np.int64, len(texts) + 1, texts.offset * 8)
    content = np.frombuffer(data or b"", np.uint8)
    # Numba compiles a kernel again for each mix of writable and read-only arrays.
    content.flags.writeable = False
    return content, starts.copy()
