"""Runs SymPy in a child process, the only way to limit its time and memory."""

import json
import os
import sys
from functools import lru_cache

from dolci_assets.verify.math.budget import spend
from dolci_assets.verify.math.syntax_tree import Node, ResourceLimitError

CPU_SECONDS = 2
WALL_SECONDS = 60
MEMORY_BYTES = 1 << 30


def compare_symbolically(expected: Node, actual: Node) -> bool | None:
    spend(sympy_calls=1)
    return _run_worker(expected, actual)


@lru_cache(maxsize=256)
def _run_worker(expected: Node, actual: Node) -> bool | None:
    import subprocess

    module = "dolci_assets.verify.math.sympy_worker"
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", module, str(CPU_SECONDS), str(MEMORY_BYTES)],
            input=json.dumps([expected, actual]).encode(),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "0"},
            capture_output=True,
            timeout=WALL_SECONDS,
            check=True,
        )
    except (subprocess.SubprocessError, OSError) as error:
        raise ResourceLimitError from error
    return {b"True": True, b"False": False}.get(process.stdout.strip())
