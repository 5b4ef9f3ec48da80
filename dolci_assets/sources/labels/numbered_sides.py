"""Votes whose two responses are numbered, either 0 and 1 or 1 and 2."""

import re
from collections.abc import Mapping
from typing import Any

from dolci_assets.sources.labels.verdicts import ANSWER_NAMES, Verdict
from dolci_assets.sources.records import AmbiguousColumnError

_NUMBERED_NAME = re.compile(rf"(?:{ANSWER_NAMES}|model)[\W_]?(\d)(?:_(?:{ANSWER_NAMES}))?")


def find_first_number(fields: Mapping[str, Any]) -> int | None:
    """Return the number of the first response column, or None if the sides are not numbered."""
    if "response_1" not in fields or "response_a" in fields:
        return None
    numbers = [first for first, other in ((0, 0), (1, 2)) if f"response_{other}" in fields]
    return numbers[0] if len(numbers) == 1 else None


def map_numbered_sides(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the numbered responses and models under the names for the sides a and b."""
    if (first_number := find_first_number(fields)) is None:
        return {}
    return {
        f"{stem}_{side}": fields[f"{stem}_{number}"]
        for stem in ("response", "model")
        for number, side in enumerate("ab", first_number)
        if f"{stem}_{number}" in fields
    }


def resolve_numbered_name(value: Any, first_number: int) -> Any:
    """Convert a value such as "response_1" to its verdict. Any other is returned unchanged."""
    if not (isinstance(value, str) and (match := _NUMBERED_NAME.fullmatch(value.strip().lower()))):
        return value
    if (offset := int(match[1]) - first_number) not in (0, 1):
        raise AmbiguousColumnError(
            f"'winner' is {value!r}, but the responses are numbered {first_number} and "
            f"{first_number + 1}; map each value to first, second or tie in the source's `labels`"
        )
    return Verdict("second" if offset else "first")
