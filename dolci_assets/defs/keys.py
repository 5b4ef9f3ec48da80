"""Dagster's names for stages. Dagster allows fewer characters than a project file does."""

import hashlib
import re
from collections.abc import Sequence

import dagster as dg

PARTITIONS_NAME = "language_and_domain"
# The keys are dynamic, because detected languages are unknown until the text is read. They are
# flat, such as `de__math`, because a backfill of two-dimensional partitions needs several runs.
PARTITIONS = dg.DynamicPartitionsDefinition(name=PARTITIONS_NAME)
WAREHOUSE_KEY = dg.AssetKey("warehouse")


def sanitize_name(name: str) -> str:
    """Distinct names stay distinct, also after they are joined by two underscores."""
    if re.fullmatch(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*", name):
        return name
    slug = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return f"{slug}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def build_asset_key(path: Sequence[str]) -> dg.AssetKey:
    return dg.AssetKey([sanitize_name(part) for part in path])


def release_key(name: str) -> dg.AssetKey:
    """Return the key of the published release."""
    return build_asset_key(["releases", name, "published"])


def build_report_key(release_name: str) -> dg.AssetKey:
    return build_asset_key(["reports", release_name])


def build_group_name(release_name: str) -> str:
    return f"release_{sanitize_name(release_name)}"
