"""Gates on the current state of the Hub sources. An unreachable Hub only gives a warning."""

import pyarrow as pa

from dolci_assets.config.licenses import find_license_violation
from dolci_assets.config.lock import Pin
from dolci_assets.config.release import ReleaseConfig
from dolci_assets.config.settings import ProjectConfig
from dolci_assets.gates.gate import build_violations, gate
from dolci_assets.sources.pinning import UpstreamStatus
from dolci_assets.storage.context import TaskContext
from dolci_assets.storage.fingerprint import Lazy

_UNSPECIFIED_LICENSES = (None, "other", "unknown")


def _uses_hub(config: ProjectConfig, release: ReleaseConfig) -> bool:
    return any(config.sources[name].hub for name in release.source_ids)


@gate(
    "upstream_terms",
    version=1,
    rule="No Hub source is disabled, and each card's licence is unchanged since pinning "
    "and allowed.",
    remedy="Read the terms. To accept them, run `dolci pin`, and allow the licence or waive "
    "this gate.",
    applies_to=_uses_hub,
)
def check_upstream_terms(
    task: TaskContext,
    pins: Lazy[dict[str, Pin]],
    upstreams: Lazy[dict[str, UpstreamStatus]],
    allowed_licenses: list[str],
) -> pa.Table | None:
    used_sources = task.sql.fetch_rows("SELECT DISTINCT source_id FROM inspected ORDER BY 1")
    statuses = {name: upstreams.value[name] for (name,) in used_sources if name in upstreams.value}
    messages = []
    for name, status in statuses.items():
        pin = pins.value[name]
        if status.is_disabled:
            messages.append(
                f"'{name}' has been disabled on the Hub, so its terms may no longer hold"
            )
        if not status.unchecked_reason and status.license != pin.newest_license:
            messages.append(
                f"the licence of '{name}' changed from {pin.newest_license} to {status.license}"
            )
        messages += [
            f"the card of '{name}' states {license}, which is not allowed"
            for license in dict.fromkeys([pin.license, pin.newest_license])
            if license not in _UNSPECIFIED_LICENSES
            and find_license_violation(str(license), allowed_licenses)
        ]
    if not messages and any(status.unchecked_reason for status in statuses.values()):
        return None
    return build_violations(messages)


@gate(
    "upstream_revision",
    version=1,
    rule="Each Hub source is reachable, and its latest revision is the pinned one.",
    remedy="The build used the pinned revision. Run `dolci pin` to update it.",
    is_blocking=False,
    applies_to=_uses_hub,
)
def check_upstream_revision(
    task: TaskContext, pins: Lazy[dict[str, Pin]], upstreams: Lazy[dict[str, UpstreamStatus]]
) -> pa.Table:
    return build_violations(
        f"'{name}' was not rechecked: {status.unchecked_reason}"
        if status.unchecked_reason
        else f"'{name}' is now at {status.revision}"
        for name, status in upstreams.value.items()
        if status.revision != pins.value[name].revision
    )
