"""Licence ids, in the lower-case SPDX form that dataset cards use."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from dolci_assets.errors import Defect

UNKNOWN_LICENSE = "unknown"
PERMISSIVE_LICENSES = (
    "0bsd",
    "apache-2.0",
    "bsd-2-clause",
    "bsd-3-clause",
    "cc-by-2.0",
    "cc-by-2.5",
    "cc-by-3.0",
    "cc-by-4.0",
    "cc0-1.0",
    "cdla-permissive-1.0",
    "cdla-permissive-2.0",
    "isc",
    "mit",
    "mit-0",
    "odc-by",
    "odc-by-1.0",
    "pddl",
    "pddl-1.0",
    "unlicense",
)
_LICENSE_ALIASES = {"apache-2": "apache-2.0", "apache2": "apache-2.0", "cc0": "cc0-1.0"}


def normalize_license(name: str) -> str:
    """Normalize an id, or an expression of ids joined by AND and OR."""
    groups = [
        " OR ".join(map(_normalize_license_id, part.split(" OR "))) for part in name.split(" AND ")
    ]
    return " AND ".join(f"({group})" if " OR " in group else group for group in groups)


def combine_licenses(*expressions: str | None) -> str:
    """Return the conjunction of `expressions`, without duplicates."""
    parts = (part for expression in expressions if expression for part in expression.split(" AND "))
    return " AND ".join(dict.fromkeys(parts)) or UNKNOWN_LICENSE


def match_model_licenses(model: str, model_terms: Mapping[str, str]) -> list[str]:
    """Return the licences in `model_terms` whose pattern matches `model`."""
    return [
        license
        for pattern, license in model_terms.items()
        if fnmatchcase(model.lower(), pattern.lower())
    ]


def find_license_violation(expression: str, allowed: Collection[str]) -> Defect | None:
    for part in expression.split(" AND "):
        if part == UNKNOWN_LICENSE:
            return Defect(
                "unknown_license", "set the source's `license`, or its subset's in `license_by`"
            )
        if not any(option in allowed for option in part.strip("()").split(" OR ")):
            return Defect("license_not_allowed", f"{part} is not in `allowed_licenses`")
    return None


def _normalize_license_id(name: str) -> str:
    words = re.sub(r"(?i) licen[cs]e\b", "", " ".join(name.strip("() ").split()))
    license_id = re.sub(r"[\s_]+", "-", words.lower())
    return _LICENSE_ALIASES.get(license_id, license_id) or UNKNOWN_LICENSE
