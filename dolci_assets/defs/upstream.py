"""The catalogue's sources as assets, and the schedule that compares the pins with upstream."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from dolci_assets.config.catalogue import CATALOGUE_LISTS, load_catalogue_file
from dolci_assets.config.settings import ProjectConfig
from dolci_assets.defs.keys import build_asset_key
from dolci_assets.defs.resources import REQUIRED_RESOURCE_KEYS, capture_step_errors
from dolci_assets.sources.drift import write_proposed_lock

DRIFT_KEY = dg.AssetKey("upstream_drift")
_LICENSE_CHECK = "licenses_unchanged"


def build_catalogue_specs() -> list[dg.AssetSpec]:
    """The specs show what is known about each source without downloading it."""
    return [
        dg.AssetSpec(
            build_asset_key(["catalogue", source_id]),
            description=" ".join(
                [f"{entry['hub']}: {entry['decision']}.", *entry.get("risks", [])]
            ),
            group_name=f"catalogue_{name}",
            metadata={"license": "unknown", "revision": "not pinned"} | entry,
            tags={"decision": entry["decision"]},
            kinds={"huggingface"},
        )
        for name in CATALOGUE_LISTS
        for source_id, entry in load_catalogue_file(name).items()
    ]


@dg.asset(
    key=DRIFT_KEY,
    group_name="pins",
    check_specs=[
        dg.AssetCheckSpec(
            _LICENSE_CHECK, asset=DRIFT_KEY, description="No upstream licence changed."
        )
    ],
    required_resource_keys=REQUIRED_RESOURCE_KEYS,
)
def check_upstream_drift(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
    """How the sources differ from dolci.lock. The new lock is proposed in dolci.lock.proposed."""
    with capture_step_errors(context) as build:
        drift = write_proposed_lock(build.project)
    check_result = dg.AssetCheckResult(
        check_name=_LICENSE_CHECK,
        passed=not drift.license_changes,
        metadata={"changes": drift.license_changes},
    )
    yield dg.MaterializeResult(metadata={"changes": drift.changes}, check_results=[check_result])


def build_repin_schedule(config: ProjectConfig) -> dg.ScheduleDefinition:
    uses_hub = any(location.hub for location in config.locations.values())
    status = dg.DefaultScheduleStatus
    return dg.ScheduleDefinition(
        name="repin",
        job=dg.define_asset_job(
            "repin_job", [DRIFT_KEY], description="Checks the pins against upstream."
        ),
        cron_schedule=config.repin_schedule,
        default_status=status.RUNNING if uses_hub else status.STOPPED,
    )
