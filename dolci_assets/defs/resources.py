"""The resources through which assets reach the running build, and users reach its tables."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg
from dagster_duckdb import DuckDBResource

from dolci_assets.config.project import Project
from dolci_assets.defs.connection_pool import pool_sqlite_connections
from dolci_assets.defs.recorder import MaterializationRecorder
from dolci_assets.errors import Blocked, DolciError, PendingResponsesError
from dolci_assets.pipeline.build import Build
from dolci_assets.storage.stage import Stage, StageOutput, list_with_ancestors

BUILD_RESOURCE_KEY = "dolci"
REQUIRED_RESOURCE_KEYS = {BUILD_RESOURCE_KEY}


class BuildResource:
    """A build, with the state that the steps of its Dagster runs share."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self.recorder = MaterializationRecorder(build.runner)
        self.errors: list[BaseException] = []
        """The errors that failed steps, for the command line to print."""


def define_build_resource(project: Project) -> dg.ResourceDefinition:
    """The project file is read again for each run, so that an edited setting needs no reload."""

    @dg.resource(config_schema={"workers": dg.Field(dg.Noneable(int), default_value=None)})
    def open_build(context: dg.InitResourceContext) -> Iterator[BuildResource]:
        with (
            pool_sqlite_connections(project.output_directory / "dagster" / "history"),
            Build.open(project.reload_config(), context.resource_config["workers"]) as build,
        ):
            yield BuildResource(build)

    return open_build


def define_warehouse_resource(project: Project) -> DuckDBResource:
    """Serves dolci.duckdb read-only, for assets downstream of `warehouse`."""
    config = {"access_mode": "read_only"}
    return DuckDBResource(database=str(project.warehouse_path), connection_config=config)


@contextmanager
def capture_step_errors(context: dg.AssetExecutionContext) -> Iterator[Build]:
    """Yield the run's build. An error fails the step, and is saved in `BuildResource.errors`."""
    resource: BuildResource = context.resources.dolci
    if any(not isinstance(error, Blocked | PendingResponsesError) for error in resource.errors):
        raise dg.Failure("An earlier step failed.", allow_retries=False)
    try:
        yield resource.build
    except BaseException as error:
        resource.errors.append(error)
        if isinstance(error, DolciError):
            raise dg.Failure(str(error), allow_retries=False) from None
        raise


def materialize_stages(
    context: dg.AssetExecutionContext,
    stages: Sequence[Stage[Any]],
    partition_keys: Collection[str] | None = None,
) -> list[StageOutput[Any]]:
    """Bring `stages` up to date, and record all that they needed but the step does not yield."""
    resource: BuildResource = context.resources.dolci
    try:
        return [resource.build.runner.materialize_stage(stage, partition_keys) for stage in stages]
    finally:
        resource.recorder.record_unselected(context, list_with_ancestors(stages))
