"""Imported by the fork server, so that each forked build skips imports and model loading.

Nothing here may start a thread. That rules out a warm-up build, which starts Arrow's thread pools.
"""

import gc
import importlib
import os

from dolci_assets.process_settings import SINGLE_THREAD_ENVIRONMENT, raise_gc_threshold

# Arrow's allocator starts a background thread on import unless this variable disables it.
os.environ.update(SINGLE_THREAD_ENVIRONMENT, JE_ARROW_MALLOC_CONF="background_thread:false")
raise_gc_threshold()

_MODULES = (
    "dolci_assets.cli.main",
    "dolci_assets.cli.build",
    # A build imports these on first use.
    "dolci_assets.models.http_client",
    "httpcore2",
    "hypothesis",
    "pandera.pyarrow",
    "pyarrow.dataset",
)


def _preload():
    for name in _MODULES:
        importlib.import_module(name)

    import dagster as dg
    import pyarrow as pa

    from dolci_assets.text import characters, langid_batch

    characters.build_character_table()
    langid_batch.compute_scores(pa.array(["This loads the model and initializes numba."]))
    with dg.DagsterInstance.local_temp(overrides={"telemetry": {"enabled": False}}):
        pass  # imports Dagster's storage classes and migrations
    gc.freeze()  # a collection in a child would otherwise copy these objects' pages


_preload()
