"""One build of a project: its pipeline, run against its store."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any

import joblib
import pyarrow as pa

from dolci_assets.config.project import Project
from dolci_assets.config.user_modules import isolate_user_modules
from dolci_assets.errors import Blocked
from dolci_assets.pipeline.graph import Pipeline
from dolci_assets.release.integrity import Manifest
from dolci_assets.release.publish import format_block_reason, publish_release
from dolci_assets.release.release_stages import ReleaseStages
from dolci_assets.storage.artifacts import ArtifactStore
from dolci_assets.storage.build_records import BuildRecord, list_artifact_directories
from dolci_assets.storage.garbage_collection import remove_temporary_files
from dolci_assets.storage.project_lock import acquire_project_lock
from dolci_assets.storage.remote.cluster_config import create_cluster_executor
from dolci_assets.storage.runner import ProgressCallback, Runner
from dolci_assets.storage.stage import Stage
from dolci_assets.storage.warehouse import Warehouse


class Build:
    """Only `materialize_stages` computes. The other methods read what is already materialized."""

    def __init__(self, project: Project, pipeline: Pipeline, runner: Runner) -> None:
        self.project = project
        self.pipeline = pipeline
        self.runner = runner
        self.published: dict[str, Manifest] = {}
        self._block_reasons: dict[str, str] = {}

    @classmethod
    @contextmanager
    def open(
        cls,
        project: Project,
        worker_count: int | None = None,
        on_progress: ProgressCallback | None = None,
        *,
        dry_run: bool = False,
        cluster: str | None = None,
    ) -> Iterator[Build]:
        """Hold the project lock. `worker_count` defaults to the cores that the job may use."""
        worker_count = worker_count or joblib.cpu_count()
        pa.set_cpu_count(worker_count)
        with isolate_user_modules():
            pipeline = Pipeline(project, worker_count, dry_run=dry_run)
            store = ArtifactStore(project.store_directory)
            runner = Runner(
                store, worker_count, on_progress, create_cluster_executor(cluster, store)
            )
            build = cls(project, pipeline, runner)
            with acquire_project_lock(project), closing(runner):
                remove_temporary_files(project)
                try:
                    yield build
                finally:
                    pipeline.close()
                    build._append_run_log()
                    build._save_build_records()

    def materialize_stages(self, stages: Iterable[Stage[Any]]) -> None:
        for stage in stages:
            self.runner.materialize_stage(stage)

    def publish_release(self, name: str) -> Manifest:
        try:
            self.published[name] = publish_release(
                self.runner, self.project, self.pipeline.releases[name]
            )
        except Blocked as error:
            self._block_reasons[name] = str(error)
            raise
        return self.published[name]

    def get_block_reason(self, name: str) -> str:
        """Return why a release was not published. After a failed check, Dagster never tries to."""
        return (
            self._block_reasons.get(name)
            or format_block_reason(self.runner, self.pipeline.releases[name])
            or f"'{name}' was skipped."
        )

    def list_gated_releases(self) -> list[ReleaseStages]:
        """Return the releases whose stages, including the gates, are all materialized."""
        outputs = self.runner.outputs
        releases = self.pipeline.releases.values()
        return [
            release for release in releases if all(stage in outputs for stage in release.stages)
        ]

    def write_warehouse(self) -> None:
        warehouse = Warehouse(self.project.warehouse_path, self.project.store_directory)
        releases = self.list_gated_releases()
        for stage in {stage for release in releases for stage in release.stages}:
            warehouse.register_output(stage, self.runner.get_output(stage))
        for release in releases:
            results = release.get_gate_results(self.runner)
            rows = ((result.gate.name, result.status, result.violation_count) for result in results)
            warehouse.register_gate_results(release.name, rows)
        warehouse.write(self.pipeline.stages)

    def create_build_record(self, name: str) -> BuildRecord:
        release, get_output = self.pipeline.releases[name], self.runner.get_output
        return BuildRecord(
            name,
            {stage.name: list_artifact_directories(get_output(stage)) for stage in release.stages},
            revisions={key: pin.revision for key, pin in release.dependencies.pins.value.items()},
            blocking_gates=release.list_blocking_gates(self.runner),
        )

    def _save_build_records(self) -> None:
        for release in self.list_gated_releases():
            self.create_build_record(release.name).save(self.runner.store)

    def _append_run_log(self) -> None:
        entry = {
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "workers": self.runner.worker_count,
            "ran": {
                name: round(seconds, 3) for name, seconds in self.runner.seconds_by_stage.items()
            },
            "model_calls": self.pipeline.model_client.usage_totals,
            "published": {name: manifest["digest"] for name, manifest in self.published.items()},
        }
        with (self.project.output_directory / "runs.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps(entry), file=file)
