"""A separate virtual environment for each peer."""

import os
import subprocess
import sys
from pathlib import Path

from dolci_assets.file_utils import hash_json


def install_peer(directory, *pip_argument_lists):
    """Run `pip install` with each list of arguments, and return the environment's Python.

    DOLCI_PEERS names a cache directory that replaces `directory`. DOLCI_PEER_BASE_PYTHON names the
    interpreter to create the environment with.
    """
    base_python = os.environ.get("DOLCI_PEER_BASE_PYTHON", sys.executable)
    if cache_directory := os.environ.get("DOLCI_PEERS"):
        directory = Path(cache_directory, hash_json([base_python, pip_argument_lists])[:12])
    python, marker_path = Path(directory, "bin", "python"), Path(directory, "installed")
    if not marker_path.exists():
        subprocess.run([base_python, "-m", "venv", directory], check=True)
        for arguments in pip_argument_lists:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        marker_path.touch()
    return python
