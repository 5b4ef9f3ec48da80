"""The base class of stages with one task for each partition."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dolci_assets.annotate.partition_stage import PartitionStage
from dolci_assets.storage.artifacts import Artifact, collect_table_files
from dolci_assets.storage.context import StageContext, TaskContext
from dolci_assets.storage.database import SqlSession
from dolci_assets.storage.sql import build_parquet_scan, quote_literal
from dolci_assets.storage.stage import Stage, Task
from dolci_assets.text.kernel import compute_offsets


class PartitionedStage(Stage[None]):
    """A task is keyed by its partition's content, so an edit to `de__math` reruns only that one.

    One query computes all stale partitions, because planning it takes longer than most of them do.
    Every input other than `partitions` must be partitioned too.
    """

    is_partitioned = True

    partitions: PartitionStage

    def compute_partitions(self, sql: SqlSession) -> dict[str, pa.Table]:
        """Return each output table, with a column `partition_key`, for the rows of `features`."""
        raise NotImplementedError

    def plan_tasks(self, context: StageContext) -> list[Task[None]]:
        partitions = context.get_output(self.partitions).metadata.partitions
        outputs = [
            context.get_output(stage) for stage in self.inputs if stage is not self.partitions
        ]
        return [
            Task(name, [partition, *(output.artifacts[name] for output in outputs)])
            for name, partition in partitions.items()
            if context.partition_keys is None or name in context.partition_keys
        ]

    def prepare_tasks(self, context: StageContext, tasks: list[Task[None]]) -> list[Task[None]]:
        names = [task.name for task in tasks]
        artifacts = (item for task in tasks for item in task.inputs if isinstance(item, Artifact))
        features = build_parquet_scan(context.get_output(self.partitions).tables["features"])
        with context.open_sql_session(collect_table_files(artifacts)) as sql:
            sql.execute(f"""
                CREATE TEMP VIEW features AS FROM {features}
                WHERE partition_key IN ({", ".join(map(quote_literal, names))})""")
            tables = self.compute_partitions(sql)
        parts = {name: _split_by_partition(table, names) for name, table in tables.items()}
        return [
            replace(
                task, compute=partial(_write_tables, {name: parts[name][index] for name in parts})
            )
            for index, task in enumerate(tasks)
        ]


def _split_by_partition(table: pa.Table, partition_keys: list[str]) -> list[pa.Table]:
    indexes = pc.index_in(table["partition_key"], pa.array(partition_keys)).to_numpy()
    sorted_table = table.drop_columns("partition_key").take(indexes.argsort(kind="stable"))
    offsets = compute_offsets(np.bincount(indexes, minlength=len(partition_keys)))
    return [sorted_table[start:end] for start, end in pairwise(offsets)]


def _write_tables(tables: dict[str, pa.Table], task: TaskContext) -> None:
    for name, table in tables.items():
        task.write_table(name, table)
