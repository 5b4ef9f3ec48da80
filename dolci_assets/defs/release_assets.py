"""The assets that write outside the store: published releases, reports and dolci.duckdb."""

from typing import Any

import dagster as dg

from dolci_assets.defs.keys import (
    WAREHOUSE_KEY,
    build_asset_key,
    build_group_name,
    build_report_key,
    release_key,
)
from dolci_assets.defs.resources import (
    REQUIRED_RESOURCE_KEYS,
    capture_step_errors,
    materialize_stages,
)
from dolci_assets.pipeline.graph import Pipeline
from dolci_assets.release.release_stages import ReleaseStages
from dolci_assets.review.report import get_report_path, write_report

# A dependency on the gates would skip a review asset when one blocks, which is when it matters
# most. A low priority runs it after them instead.
_RUN_LAST = {"dagster/priority": "-1"}


def build_release_asset(release: ReleaseStages) -> dg.AssetsDefinition:
    name = release.name

    @dg.asset(
        key=release_key(name),
        deps=[
            build_asset_key(release.statistics.path),
            *(build_asset_key(gate.path) for gate in release.gates),
        ],
        description="The published release. It checks the gates again, also when it runs alone.",
        group_name=build_group_name(name),
        required_resource_keys=REQUIRED_RESOURCE_KEYS,
        kinds={"parquet"},
    )
    def publish_release(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
        with capture_step_errors(context) as build:
            materialize_stages(context, build.pipeline.releases[name].stages)
            manifest = build.publish_release(name)
        directory = dg.MetadataValue.path(build.project.get_release_directory(name))
        return dg.MaterializeResult(
            metadata={"dagster/row_count": manifest["rows"], "path": directory}
            | manifest["counts"],
            data_version=dg.DataVersion(manifest["digest"]),
        )

    return publish_release


def build_report_asset(release: ReleaseStages) -> dg.AssetsDefinition:
    name = release.name

    @dg.asset(
        key=build_report_key(name),
        deps=_list_review_dependencies(release),
        description="One page on the release, blocked or not: gates, funnel, mix and examples.",
        group_name="review",
        required_resource_keys=REQUIRED_RESOURCE_KEYS,
        kinds={"html"},
        op_tags=_RUN_LAST,
    )
    def write_release_report(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
        with capture_step_errors(context) as build:
            materialize_stages(context, build.pipeline.releases[name].stages)
            is_written = write_report(build, name)
        path = dg.MetadataValue.path(get_report_path(build.project, name))
        return dg.MaterializeResult(metadata={"path": path, "ran": is_written})

    return write_release_report


def build_warehouse_asset(pipeline: Pipeline) -> dg.AssetsDefinition:
    releases = pipeline.releases.values()

    @dg.asset(
        key=WAREHOUSE_KEY,
        deps=[key for release in releases for key in _list_review_dependencies(release)],
        description="dolci.duckdb, with the ledger and a view of every asset.",
        group_name="review",
        required_resource_keys=REQUIRED_RESOURCE_KEYS,
        kinds={"duckdb"},
        op_tags=_RUN_LAST,
    )
    def write_warehouse(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
        with capture_step_errors(context) as build:
            releases = list(build.pipeline.releases.values())
            mixed_releases = [item for item in releases if item.ledger in build.runner.outputs]
            # A run that has mixed no release selected only this asset, which covers all of them.
            for release in mixed_releases or releases:
                materialize_stages(context, release.stages)
            build.write_warehouse()
        path = dg.MetadataValue.path(build.project.warehouse_path)
        return dg.MaterializeResult(metadata={"path": path})

    return write_warehouse


def _list_review_dependencies(release: ReleaseStages) -> list[dg.AssetKey]:
    return [build_asset_key(stage.path) for stage in (release.statistics, release.ledger)]
