"""JSON files with an embedded checksum. A corrupt file reads as a missing one."""

import json
from contextlib import suppress
from pathlib import Path

import msgspec

from dolci_assets.file_utils import hash_json, write_atomically


def serialize_with_checksum(value: object) -> bytes:
    primitive = json.loads(msgspec.json.encode(value))
    return json.dumps({"checksum": hash_json(primitive), "value": primitive}).encode()


def write_checksummed_json(path: Path, value: object) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(serialize_with_checksum(value))


def read_checksummed_json[Value](path: Path, value_type: type[Value]) -> Value | None:
    """Return None if the file is missing, fails its checksum or does not hold a `value_type`."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, msgspec.ValidationError):
        document = json.loads(path.read_bytes())
        if document["checksum"] == hash_json(document["value"]):
            return msgspec.convert(document["value"], value_type, str_keys=True)
    return None
