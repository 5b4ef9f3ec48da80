"""The metadata that the UI shows for a materialization or a check."""

from pathlib import Path
from typing import Any

import dagster as dg
import msgspec
import pyarrow.parquet as pq

from dolci_assets.defs.keys import build_asset_key
from dolci_assets.gates.gate_stage import GateResult, GateStage
from dolci_assets.sources.records import serialize_json
from dolci_assets.storage.runner import Runner
from dolci_assets.storage.stage import Stage, StageAsset, StageOutput

ARTIFACT_KEY_LABEL = "artifact_key"
type MetadataByPartition = dict[str | None, dict[str, Any]]
"""An unpartitioned asset has the single key None."""

_PREVIEW_ROW_COUNT, _MAX_CELL_LENGTH = 5, 160


def build_asset_metadata(
    runner: Runner, stage: Stage[Any], asset: StageAsset, output: StageOutput[Any]
) -> MetadataByPartition:
    tasks_run = runner.tasks_run_by_stage.get(stage.name, set())
    if stage.is_partitioned:
        return _build_partition_metadata(asset, output, tasks_run)
    row_count = output.count_rows(asset.table)
    metadata = {"ran": bool(tasks_run), "dagster/row_count": row_count}
    if paths := output.tables.get(asset.table):
        metadata |= _build_preview(paths[0])
    if asset.path == stage.path and len(output.artifacts) == 1:
        metadata |= msgspec.to_builtins(stage.summarize_metadata(output.metadata))
    return {None: metadata}


def build_check_arguments(stage: GateStage, result: GateResult) -> dict[str, Any]:
    """Return the arguments that `AssetCheckResult` and `AssetCheckEvaluation` share."""
    metadata: dict[str, Any] = {
        "status": result.status,
        "offending": result.violation_count,
        "threshold": stage.threshold,
    }
    if result.violation_count:
        examples = [dg.TableRecord({"violation": example}) for example in result.examples]
        metadata |= {"examples": dg.MetadataValue.table(examples), "remedy": result.gate.remedy}
    if result.waiver:
        metadata["waiver"] = result.waiver
    is_blocked = result.status == "blocked"
    return {
        "asset_key": build_asset_key(stage.path),
        "check_name": result.gate.name,
        "passed": not result.violation_count,
        "severity": dg.AssetCheckSeverity.ERROR if is_blocked else dg.AssetCheckSeverity.WARN,
        "metadata": metadata,
    }


def _build_partition_metadata(
    asset: StageAsset, output: StageOutput[Any], tasks_run: set[str]
) -> MetadataByPartition:
    """Only the largest partition gets a preview, because Dagster is slow to store tables."""
    artifacts = output.artifacts
    row_counts = {name: artifact.row_counts[asset.table] for name, artifact in artifacts.items()}
    metadata: MetadataByPartition = {
        name: {
            "dagster/partition_row_count": row_count,
            "ran": name in tasks_run,
            ARTIFACT_KEY_LABEL: artifacts[name].key,
        }
        for name, row_count in row_counts.items()
    }
    if largest := max(row_counts, key=row_counts.__getitem__, default=None):
        metadata[largest] |= _build_preview(
            artifacts[largest].list_table_files(asset.table)[0].path
        )
    return metadata


def _build_preview(path: Path) -> dict[str, Any]:
    """Return a table's columns and first rows. Unlike Markdown, a table keeps text as text."""
    with pq.ParquetFile(path) as file:
        types = {field.name: str(field.type) for field in file.schema_arrow}
        names = [name for name in types if not types[name].startswith("fixed_size_binary")]
        schema = dg.TableSchema([dg.TableColumn(name, types[name]) for name in names])
        metadata: dict[str, Any] = {"dagster/column_schema": schema}
        batches = file.iter_batches(_PREVIEW_ROW_COUNT, columns=names, use_threads=False)
        if batch := file.metadata.num_rows and next(batches):
            records = [
                dg.TableRecord({name: _format_cell(value) for name, value in row.items()})
                for row in batch.to_pylist()
            ]
            text_schema = dg.TableSchema(list(map(dg.TableColumn, names)))
            metadata["preview"] = dg.MetadataValue.table(records, text_schema)
    return metadata


def _format_cell(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value is None else serialize_json(value)
    return text if len(text) <= _MAX_CELL_LENGTH else text[:_MAX_CELL_LENGTH] + "…"
