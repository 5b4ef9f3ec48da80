"""dolci.lock: the revision and file hashes of each source."""

from pathlib import Path
from typing import Any

import msgspec

from dolci_assets.config.parsing import validate_format_version
from dolci_assets.errors import InputError
from dolci_assets.file_utils import write_json

FORMAT_VERSION = 1


class Pin(msgspec.Struct, frozen=True, omit_defaults=True):
    revision: str
    files: dict[str, str]
    """The SHA-256 of each file, by relative path."""
    license: str | None = None
    """The licence in the Hub card at `revision`."""
    newest_license: str | None = None
    """The licence in the newest commit's card at the time of pinning."""
    request: dict[str, Any] | None = None


def read_lock(path: Path) -> dict[str, Pin]:
    if not path.exists():
        return {}
    try:
        lock = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict)
        validate_format_version(path, lock["format_version"], FORMAT_VERSION)
        return msgspec.convert(lock["sources"], dict[str, Pin])
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Restore it. Deleting it moves each Hub source to its "
            "newest commit."
        ) from None


def write_lock(path: Path, pins: dict[str, Pin]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, "sources": msgspec.to_builtins(pins)})


def diff_pins(locked: dict[str, Pin], current: dict[str, Pin]) -> list[str]:
    """Return one line per difference between `locked` and `current`."""
    lines = [f"{name}: no longer a source" for name in locked.keys() - current.keys()]
    for name, pin in current.items():
        locked_pin = locked.get(name)
        if locked_pin is None:
            lines.append(f"{name}: not in the lock")
            continue
        if pin.request and locked_pin.revision != pin.revision:
            lines.append(
                f"{name}: the revision changed from {locked_pin.revision} to {pin.revision}"
            )
        for file, _ in locked_pin.files.items() ^ pin.files.items():
            change = "changed" if file in locked_pin.files else "added"
            lines.append(f"{name}: {file} {change if file in pin.files else 'removed'}")
    return sorted(set(lines))
