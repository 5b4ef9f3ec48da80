"""Keeps Dagster's materialization history equal to what a build computed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import dagster as dg

from dolci_assets.annotate.partition_stage import PartitionMetadata, PartitionStage
from dolci_assets.defs.keys import PARTITIONS_NAME, build_asset_key
from dolci_assets.defs.metadata import (
    ARTIFACT_KEY_LABEL,
    build_asset_metadata,
    build_check_arguments,
)
from dolci_assets.gates.gate_stage import GateStage
from dolci_assets.storage.runner import Runner
from dolci_assets.storage.stage import Stage, StageAsset, StageOutput

_PARTITION_RANGE_TAG = "dagster/asset_partition_range_start"
_DATA_VERSION_TAG = "dagster/data_version"
type VersionByPartition = dict[str | None, str]
"""An unpartitioned asset has the single key None."""


class UnrecordedAsset(NamedTuple):
    stage: Stage[Any]
    asset: StageAsset
    output: StageOutput[Any]
    versions: VersionByPartition
    """Of the partitions whose latest materialization has another version, or none."""


class MaterializationRecorder:
    """A run may select an asset whose upstream is stale. The runner then recomputes the upstream
    too, and this class records it, so that the UI shows what the release was built from.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._recorded_versions: dict[dg.AssetKey, VersionByPartition] = defaultdict(dict)

    def mark_recorded(self, stage: Stage[Any], asset: StageAsset, output: StageOutput[Any]) -> None:
        self._recorded_versions[build_asset_key(asset.path)] |= _get_versions(stage, output)

    def find_unrecorded(
        self,
        instance: dg.DagsterInstance,
        stages: Iterable[Stage[Any]],
        ignored_keys: Collection[dg.AssetKey] = (),
    ) -> list[UnrecordedAsset]:
        """Return the assets whose output in this build differs from Dagster's latest record."""
        candidates = {
            key: candidate
            for candidate in self._list_changed_assets(stages)
            if (key := build_asset_key(candidate.asset.path)) not in ignored_keys
        }
        events = instance.get_latest_materialization_events(list(candidates)) if candidates else {}
        for key, (stage, asset, output, versions) in candidates.items():
            event = events.get(key)
            if not (event and event.asset_materialization):
                continue
            if (event.asset_materialization.tags or {}).get(_DATA_VERSION_TAG) == output.version:
                self.mark_recorded(stage, asset, output)
            elif stage.is_partitioned:
                self._recorded_versions[key] |= _fetch_partition_versions(instance, key, versions)
        return [
            candidate
            for candidate in self._list_changed_assets(stages)
            if build_asset_key(candidate.asset.path) in candidates
        ]

    def record_unselected(
        self, context: dg.AssetExecutionContext, stages: Collection[Stage[Any]]
    ) -> None:
        """Log a materialization for each changed asset of `stages` that the step does not yield."""
        for stage, asset, output, versions in self.find_unrecorded(
            context.instance, stages, context.selected_asset_keys
        ):
            if isinstance(stage, PartitionStage):
                # A backfill resolves its range again in each step, so its keys must stay.
                is_backfill = _PARTITION_RANGE_TAG in context.run.tags
                register_partitions(context.instance, output.metadata, keep_removed=is_backfill)
            metadata = build_asset_metadata(self._runner, stage, asset, output)
            for partition_key in versions:
                materialization = dg.AssetMaterialization(
                    build_asset_key(asset.path),
                    metadata=metadata[partition_key],
                    partition=partition_key,
                    tags={_DATA_VERSION_TAG: output.version},
                )
                context.log_event(materialization)
            if isinstance(stage, GateStage):
                arguments = build_check_arguments(stage, stage.get_result(output))
                context.instance.report_runless_asset_event(dg.AssetCheckEvaluation(**arguments))
            self.mark_recorded(stage, asset, output)

    def _list_changed_assets(self, stages: Iterable[Stage[Any]]) -> Iterator[UnrecordedAsset]:
        for stage in stages:
            output = self._runner.outputs.get(stage) or self._runner.partial_outputs.get(stage)
            for asset in stage.assets if output else ():
                assert output
                recorded = self._recorded_versions[build_asset_key(asset.path)]
                if changed := _get_versions(stage, output).items() - recorded.items():
                    yield UnrecordedAsset(stage, asset, output, dict(sorted(changed)))


def register_partitions(
    instance: dg.DagsterInstance, metadata: PartitionMetadata, *, keep_removed: bool = False
) -> None:
    registered_keys = set(instance.get_dynamic_partitions(PARTITIONS_NAME))
    for key in () if keep_removed else registered_keys - metadata.partitions.keys():
        instance.delete_dynamic_partition(PARTITIONS_NAME, key)
    instance.add_dynamic_partitions(
        PARTITIONS_NAME, sorted(metadata.partitions.keys() - registered_keys)
    )


def _get_versions(stage: Stage[Any], output: StageOutput[Any]) -> VersionByPartition:
    if stage.is_partitioned:
        return {name: artifact.key for name, artifact in output.artifacts.items()}
    return {None: output.version}


def _fetch_partition_versions(
    instance: dg.DagsterInstance, key: dg.AssetKey, partition_keys: Iterable[str | None]
) -> VersionByPartition:
    """Return the artifact key in the latest materialization of each partition that has one."""
    versions: VersionByPartition = {}
    pending = set(map(str, partition_keys))
    while pending:
        records_filter = dg.AssetRecordsFilter(key, asset_partitions=sorted(pending))
        if not (records := instance.fetch_materializations(records_filter, len(pending)).records):
            break
        for record in records:
            if record.partition_key in pending and record.asset_materialization:
                pending.remove(record.partition_key)
                artifact_key = record.asset_materialization.metadata.get(ARTIFACT_KEY_LABEL)
                versions[record.partition_key] = str(artifact_key and artifact_key.value)
    return versions
