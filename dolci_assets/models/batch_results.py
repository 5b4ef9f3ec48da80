"""Importing OpenAI batch result files into the response store."""

import json
import re
from collections import Counter
from itertools import batched
from pathlib import Path
from typing import Any

from dolci_assets.errors import InputError
from dolci_assets.models.completion import parse_response
from dolci_assets.models.request import KEY_BYTES
from dolci_assets.models.response_store import ResponseStore
from dolci_assets.models.server_errors import RequestError
from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files import read_records
from dolci_assets.sources.records import BadRecord, Record, parse_record, serialize_json

RESULTS_SUFFIX = ".results.jsonl"
_CUSTOM_ID = re.compile(rf"[0-9a-f]{{{2 * KEY_BYTES}}}")
# An open transaction is held in memory.
_LINES_PER_TRANSACTION = 500


def import_results(path: Path, store: ResponseStore) -> Counter[str]:
    """Return the counts of `new`, `known`, `failed` and `unreadable` lines."""
    counts: Counter[str] = Counter()
    records = read_records(path, ColumnResolver({"id": ("custom_id",)}, {}), None, ".json")
    for chunk in batched(records, _LINES_PER_TRANSACTION, strict=False):
        with store.open_transaction():
            counts.update(_import_line(record, store) for record in chunk)
    if counts.keys() == {"unreadable"}:
        raise InputError(
            f"{path} holds no results of dolci's requests. Each line needs their `custom_id`, "
            "and `response` or `error`, as `vllm run-batch` and OpenAI's batch API write them."
        )
    return counts


def _import_line(record: Record, store: ResponseStore) -> str:
    try:
        # Parsed again, because the source reader's Decimal numbers are not JSON-serializable.
        line = record.content
        result = json.loads(line if isinstance(line, bytes) else serialize_json(parse_record(line)))
        if not (
            _CUSTOM_ID.fullmatch(result["custom_id"]) and result.keys() & {"response", "error"}
        ):
            return "unreadable"
        key, (status, body) = bytes.fromhex(result["custom_id"]), _get_status_and_body(result)
    except BadRecord, ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return "unreadable"  # such as the truncated last line of a killed job
    try:
        return "new" if store.save_response(key, parse_response(status, body)) else "known"
    except RequestError as error:
        store.save_failure(key, str(error))
        return "failed"


def _get_status_and_body(result: dict[str, Any]) -> tuple[int, Any]:
    response, error = result.get("response") or {}, result.get("error")
    status = response.get("status_code") or (400 if error else 200)
    return status, response.get("body") or error
