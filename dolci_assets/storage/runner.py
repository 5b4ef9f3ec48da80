"""Walks the stage graph, and runs each task whose artifact is not in the store."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, cast

from dolci_assets.storage.artifacts import Artifact, ArtifactStore, collect_table_files
from dolci_assets.storage.context import StageContext, TaskContext
from dolci_assets.storage.database import Database
from dolci_assets.storage.executors import ProcessExecutor, RemoteCall, ThreadExecutor
from dolci_assets.storage.stage import Stage, StageOutput, Task

type ProgressCallback = Callable[[str, float, float], None]
"""Takes a stage's name, and its completed and total amount of work."""


class Runner:
    def __init__(
        self,
        store: ArtifactStore,
        worker_count: int,
        on_progress: ProgressCallback | None = None,
        cluster_executor: ThreadExecutor | None = None,
    ) -> None:
        self.store = store
        self.worker_count = worker_count
        self.database = Database(worker_count, store.temporary_root / "duckdb")
        self.outputs: dict[Stage[Any], StageOutput[Any]] = {}
        self.partial_outputs: dict[Stage[Any], StageOutput[Any]] = {}
        """Of the stages that were materialized for some partitions only."""
        self.seconds_by_stage: dict[str, float] = {}
        """Of the stages that ran a task."""
        self.tasks_run_by_stage: dict[str, set[str]] = {}
        self._uncached_stages: set[Stage[Any]] = set()
        self._on_progress = on_progress
        self._cluster_executor = cluster_executor
        self._process_executor = ProcessExecutor(worker_count)

    def materialize_stage[Metadata](
        self, stage: Stage[Metadata], partition_keys: Collection[str] | None = None
    ) -> StageOutput[Metadata]:
        """Bring `stage` and its ancestors up to date. Stages cannot call this."""
        if stage in self.outputs:
            return self.outputs[stage]
        partition_keys = partition_keys if stage.is_partitioned else None
        context = self.prepare_stage(stage, partition_keys)
        tasks = stage.plan_tasks(context)
        artifacts = self._find_artifacts(stage, tasks)
        if missing_tasks := [task for task in tasks if task.name not in artifacts]:
            start_time = time.perf_counter()
            run_tasks = partial(self._run_tasks, context, missing_tasks)
            artifacts |= self.database.retry_on_out_of_memory(run_tasks)
            self.seconds_by_stage[stage.name] = time.perf_counter() - start_time
            task_names = self.tasks_run_by_stage.setdefault(stage.name, set())
            task_names.update(task.name for task in missing_tasks)
        output = StageOutput({task.name: artifacts[task.name] for task in tasks})
        (self.outputs if partition_keys is None else self.partial_outputs)[stage] = output
        return output

    def prepare_stage(
        self,
        stage: Stage[Any],
        partition_keys: Collection[str] | None = None,
        *,
        skipped_inputs: Collection[Stage[Any]] = (),
    ) -> StageContext:
        """Materialize the inputs of `stage`, and return the context that it would run in."""
        inputs = {
            upstream: self.materialize_stage(upstream, partition_keys)
            for upstream in stage.inputs
            if upstream not in skipped_inputs
        }
        return self._create_context(stage, inputs, partition_keys)

    def get_output[Metadata](self, stage: Stage[Metadata]) -> StageOutput[Metadata]:
        """Return the output of a stage that is already materialized."""
        return self.outputs[stage]

    def find_cached_output[Metadata](self, stage: Stage[Metadata]) -> StageOutput[Metadata] | None:
        """Return the output of `stage` if neither it nor an ancestor has a task to run."""
        if stage in self.outputs or stage in self._uncached_stages:
            return self.outputs.get(stage)
        if all(map(self.find_cached_output, stage.inputs)):
            inputs = {upstream: self.outputs[upstream] for upstream in stage.inputs}
            tasks = stage.plan_tasks(self._create_context(stage, inputs, None))
            if len(artifacts := self._find_artifacts(stage, tasks)) == len(tasks):
                return self.outputs.setdefault(stage, StageOutput(artifacts))
        self._uncached_stages.add(stage)
        return None

    def close(self) -> None:
        (self._cluster_executor or self._process_executor).close()

    def _create_context(
        self,
        stage: Stage[Any],
        inputs: Mapping[Stage[Any], StageOutput[Any]],
        partition_keys: Collection[str] | None,
    ) -> StageContext:
        def report_progress(completed: float, total: float) -> None:
            if self._on_progress:
                self._on_progress(stage.name, completed, total)

        get_executor = partial(self._get_executor, stage)
        return StageContext(
            stage,
            self.worker_count,
            partition_keys,
            get_executor,
            report_progress,
            inputs,
            self.store,
            self.database,
        )

    def _get_executor(self, stage: Stage[Any], call_count: int) -> ThreadExecutor:
        if self._cluster_executor:
            return self._cluster_executor
        if self.worker_count > 1 and call_count >= stage.min_tasks_for_process_pool:
            return self._process_executor
        return self._create_thread_executor(call_count)

    def _create_thread_executor(self, task_count: int) -> ThreadExecutor:
        # A single task runs on the calling thread, where Ctrl-C reaches it.
        return ThreadExecutor(min(self.worker_count, task_count))

    def _find_artifacts[Metadata](
        self, stage: Stage[Metadata], tasks: list[Task[Metadata]]
    ) -> dict[str, Artifact[Metadata]]:
        if stage.is_volatile:
            return {}
        return {
            task.name: artifact
            for task, key in zip(tasks, stage.compute_cache_keys(tasks), strict=True)
            if (artifact := self.store.get_artifact(stage.namespace, key, stage.metadata_type))
        }

    def _run_tasks(self, context: StageContext, tasks: list[Task[Any]]) -> dict[str, Artifact[Any]]:
        tasks = context.stage.prepare_tasks(context, tasks)
        if any(task.remote_function for task in tasks):
            executor = context.get_executor(len(tasks))
        else:
            executor = self._create_thread_executor(len(tasks))
        artifacts = {}
        context.report_progress(0, len(tasks))
        with closing(executor.map(partial(self._run_task, context, executor), tasks)) as results:
            for task, artifact in zip(tasks, results, strict=True):
                artifacts[task.name] = artifact
                context.report_progress(len(artifacts), len(tasks))
        return artifacts

    def _run_task(
        self, context: StageContext, executor: ThreadExecutor, task: Task[Any]
    ) -> Artifact[Any]:
        stage = context.stage
        tables = collect_table_files(item for item in task.inputs if isinstance(item, Artifact))
        with (
            self.store.create_temporary_directory() as directory,
            closing(TaskContext(context, directory, tables)) as task_context,
        ):
            if task.remote_function:
                paths: list[Path] = [item.path for item in cast(list[Any], task.inputs)]
                remote_call = RemoteCall(task.remote_function, tuple(paths))
                task_context.remote_result = executor.run(remote_call, directory)
            metadata = task.compute(task_context)
            # Computed again, because a task may update a file that is also part of its config.
            (key,) = stage.compute_cache_keys([task])
            return self.store.commit_artifact(
                directory, stage.namespace, key, metadata, is_content_addressed=stage.is_volatile
            )
