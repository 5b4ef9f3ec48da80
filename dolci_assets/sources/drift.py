"""Compares the current state of the sources with the lock file."""

from typing import NamedTuple

from dolci_assets.config.lock import Pin, diff_pins, write_lock
from dolci_assets.config.project import Project
from dolci_assets.sources.catalogues import resolve_catalogue_entries
from dolci_assets.sources.pinning import PinResolver


class Drift(NamedTuple):
    pins: dict[str, Pin]
    """The content of an up-to-date lock file."""
    changes: list[str]
    license_changes: list[str]


def find_drift(project: Project) -> Drift:
    pins = PinResolver(resolve_catalogue_entries(project, use_latest=True), use_latest=True)
    license_changes = [
        f"{name}: the licence changed from {locked_pin.newest_license} to {pin.newest_license}"
        for name, pin in pins.current_pins.items()
        if (locked_pin := pins.locked_pins.get(name))
        and locked_pin.newest_license != pin.newest_license
    ]
    return Drift(pins.current_pins, diff_pins(pins.locked_pins, pins.current_pins), license_changes)


def write_proposed_lock(project: Project) -> Drift:
    """Write `dolci.lock.proposed`, or `dolci.lock` with `auto_repin` if no licence changed."""
    drift = find_drift(project)
    proposal_path = project.lock_file.with_name("dolci.lock.proposed")
    proposal_path.unlink(missing_ok=True)
    if drift.changes:
        replaces_lock = project.config.auto_repin and not drift.license_changes
        write_lock(project.lock_file if replaces_lock else proposal_path, drift.pins)
    return drift
