"""The run that Dagster's daemon launches for "Materialize all", without its polling delay."""

import dagster as dg

from dolci_assets.defs.definitions import defs
from dolci_assets.defs.keys import PARTITIONS_NAME

if __name__ == "__main__":
    with dg.DagsterInstance.get() as instance:
        keys = instance.get_dynamic_partitions(PARTITIONS_NAME)
        tags = {
            "dagster/asset_partition_range_start": keys[0],
            "dagster/asset_partition_range_end": keys[-1],
        }
        defs.resolve_job_def("release").execute_in_process(instance=instance, tags=tags)
