"""Starting Ray with usage reports and cloud metadata probes disabled."""

import os
from importlib.util import find_spec

from dolci_assets.errors import InputError


def configure_ray() -> None:
    """Disable Ray's usage statistics. Raise InputError if Ray is not installed."""
    if not find_spec("ray"):
        raise InputError("A cluster needs Ray. In dolci's directory, run: pip install '.[ray]'")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"


def start_node(options: list[str]) -> None:
    """Run `ray start --block` with `options`, without Ray's API server process.

    Ray 2.61 has no public setting for this. With `--include-dashboard=false` and
    `--disable-usage-stats`, that process still runs `UsageStatsHead`, which probes the cloud
    metadata addresses and then sends a report that statistics are disabled. TPU detection queries
    a metadata address too, so the node declares zero TPUs.
    """
    configure_ray()
    from unittest.mock import patch

    from ray.scripts.scripts import cli

    with patch("ray._private.node.Node.start_api_server"):
        cli.main(["start", "--block", '--resources={"TPU": 0}', *options], "ray")
