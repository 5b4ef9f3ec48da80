"""The entry point of a task in a Ray worker process, and its version check."""

import pickle
import socket
import unicodedata
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dolci_assets
from dolci_assets.errors import DolciError, InputError
from dolci_assets.file_utils import hash_file, hash_json
from dolci_assets.process_settings import raise_gc_threshold

VERSION_MISMATCH_REMEDY = "Install the same dolci and packages on every machine."
# Another version of one of these may produce different output under the same cache key.
_LIBRARIES = ("duckdb", "iso639-lang", "msgspec", "pandera", "py3langid", "pyarrow", "regex")


@cache
def get_versions() -> dict[str, str]:
    """Return the versions that must match between the driver and every node.

    dolci's includes a hash of its source, because two checkouts can share a version number.
    """
    package_directory = Path(dolci_assets.__file__).parent
    source_paths = [
        path
        for path in package_directory.rglob("*.py")
        if not path.is_relative_to(package_directory / "data")
    ]
    source_hash = hash_json(sorted(map(hash_file, source_paths)))[:12]
    return {
        "dolci": f"{dolci_assets.__version__} ({source_hash})",
        "Unicode": unicodedata.unidata_version,
        **{name: version(name) for name in _LIBRARIES},
    }


def run_task(expected_versions: dict[str, str], pickled_call: bytes) -> Any:
    """Check `expected_versions`, then unpickle and run the driver's `pickled_call`."""
    try:
        for name, expected_version in expected_versions.items():
            if (local_version := get_versions().get(name)) != expected_version:
                raise InputError(
                    f"{name} is {local_version}, but the build uses {expected_version}. "
                    f"{VERSION_MISMATCH_REMEDY}"
                )
        raise_gc_threshold()
        return pickle.loads(pickled_call)()
    except DolciError as error:
        raise type(error)(f"On the node {socket.gethostname()}: {error}") from None
