"""Assets for stages. Consecutive stages share one multi-asset, which costs only one step."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from dolci_assets.annotate.partition_stage import PartitionStage
from dolci_assets.config.catalogue import find_entry
from dolci_assets.defs.keys import PARTITIONS, build_asset_key
from dolci_assets.defs.metadata import build_asset_metadata, build_check_arguments
from dolci_assets.defs.recorder import register_partitions
from dolci_assets.defs.resources import (
    REQUIRED_RESOURCE_KEYS,
    BuildResource,
    capture_step_errors,
    materialize_stages,
)
from dolci_assets.gates.gate_stage import GateStage
from dolci_assets.sources.read_stage import ReadSourceStage
from dolci_assets.storage.stage import Stage, StageOutput

_EMPTY_PARTITION_METADATA = {"dagster/partition_row_count": 0}


def build_stage_assets(stages: Sequence[Stage[Any]], group_name: str) -> dg.AssetsDefinition:
    """`stages` must be in topological order. A gate's asset carries the gate's check."""

    @dg.multi_asset(
        name=build_asset_key(stages[-1].path).to_python_identifier() + "_step",
        specs=[spec for stage in stages for spec in _build_asset_specs(stage, group_name)],
        check_specs=[_build_check_spec(stage) for stage in stages if isinstance(stage, GateStage)],
        required_resource_keys=REQUIRED_RESOURCE_KEYS,
        backfill_policy=dg.BackfillPolicy.single_run(),
        can_subset=True,
    )
    def run_stages(context: dg.AssetExecutionContext) -> Iterator[Any]:
        checked_keys = {check.asset_key for check in context.selected_asset_check_keys}
        selected_keys = checked_keys | context.selected_asset_keys
        for definition in stages:
            if any(build_asset_key(asset.path) in selected_keys for asset in definition.assets):
                stage, output = _materialize_stage(context, definition.name)
                yield from _build_materialize_results(context, stage, output)
                if isinstance(stage, GateStage) and build_asset_key(stage.path) in checked_keys:
                    yield dg.AssetCheckResult(
                        **build_check_arguments(stage, stage.get_result(output))
                    )

    return run_stages


def _build_asset_specs(stage: Stage[Any], group_name: str) -> Iterator[dg.AssetSpec]:
    # An edge that a longer path implies would only clutter the graph.
    indirect_inputs = {ancestor for upstream in stage.inputs for ancestor in upstream.ancestors}
    input_paths = [upstream.path for upstream in stage.inputs if upstream not in indirect_inputs]
    metadata = None
    if isinstance(stage, ReadSourceStage):
        metadata = stage.source.model_dump(exclude_defaults=True)
        if stage.source.catalogue and (entry := find_entry(stage.source.catalogue)):
            input_paths.append(("catalogue", entry[0]))
    secondary_paths = [asset.path for asset in stage.secondary_assets]
    for asset in stage.assets:
        dependency_paths = secondary_paths if asset.path == stage.path else []
        yield dg.AssetSpec(
            build_asset_key(asset.path),
            deps=map(build_asset_key, dependency_paths or input_paths),
            description=asset.description,
            group_name="sources" if stage.path[0] == "sources" else group_name,
            code_version=str(stage.version),
            partitions_def=PARTITIONS if stage.is_partitioned else None,
            metadata=metadata,
            kinds={"parquet"},
            skippable=True,
        )


def _build_check_spec(stage: GateStage) -> dg.AssetCheckSpec:
    gate = stage.gate
    key = build_asset_key(stage.path)
    return dg.AssetCheckSpec(gate.name, asset=key, description=gate.rule, blocking=gate.is_blocking)


def _materialize_stage(
    context: dg.AssetExecutionContext, name: str
) -> tuple[Stage[Any], StageOutput[Any]]:
    """The stage is looked up by name, because each run builds its own pipeline."""
    with capture_step_errors(context) as build:
        stage = build.pipeline.get_stage(name)
        partition_keys = context.partition_keys if stage.is_partitioned else None
        (output,) = materialize_stages(context, [stage], partition_keys)
    if isinstance(stage, PartitionStage):
        register_partitions(context.instance, output.metadata)
    return stage, output


def _build_materialize_results(
    context: dg.AssetExecutionContext, stage: Stage[Any], output: StageOutput[Any]
) -> Iterator[dg.MaterializeResult[Any]]:
    resource: BuildResource = context.resources.dolci
    partition_keys = context.partition_keys if stage.is_partitioned else []
    for asset in stage.assets:
        if (key := build_asset_key(asset.path)) not in context.selected_asset_keys:
            continue
        metadata_by_partition = build_asset_metadata(resource.build.runner, stage, asset, output)
        metadata = metadata_by_partition.pop(None, None)
        for partition_key in partition_keys:
            # A selected partition that has no output is one whose rows are all gone.
            partition_metadata = metadata_by_partition.get(partition_key, _EMPTY_PARTITION_METADATA)
            context.add_asset_metadata(partition_metadata, key, partition_key)
        version = dg.DataVersion(output.version)
        yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=version)
        resource.recorder.mark_recorded(stage, asset, output)
