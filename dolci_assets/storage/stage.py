"""The stage contract: what a stage declares, and how its work is divided into tasks."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from operator import attrgetter
from types import NoneType, get_original_bases
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NamedTuple,
    Protocol,
    dataclass_transform,
    get_args,
)

from dolci_assets.file_utils import hash_json
from dolci_assets.storage.artifacts import Artifact, TableFiles, collect_table_files
from dolci_assets.storage.fingerprint import to_fingerprint

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from dolci_assets.storage.context import StageContext, TaskContext

_CACHE_KEY_LENGTH = 32


@dataclass(frozen=True)
class StageOutput[Metadata]:
    artifacts: dict[str, Artifact[Metadata]]
    """By task name."""

    @property
    def artifact(self) -> Artifact[Metadata]:
        """The artifact of a stage with a single task."""
        (artifact,) = self.artifacts.values()
        return artifact

    @property
    def metadata(self) -> Metadata:
        return self.artifact.metadata

    @cached_property
    def version(self) -> str:
        return hash_json(sorted(artifact.key for artifact in self.artifacts.values()))

    @cached_property
    def tables(self) -> TableFiles:
        return collect_table_files(self.artifacts.values())

    def count_rows(self, table: str) -> int:
        return sum(artifact.row_counts.get(table, 0) for artifact in self.artifacts.values())


class TaskInput(Protocol):
    """An artifact, one of its files, or another part of an input stage's output."""

    @property
    def key(self) -> str:
        """Changes whenever the content does."""


@dataclass(frozen=True)
class Task[Metadata]:
    """The unit of caching. Its key derives from `inputs` and from the stage's config."""

    name: str
    inputs: Sequence[TaskInput]
    compute: Callable[[TaskContext], Metadata] = attrgetter("remote_result")
    """Runs in the building process. Its SQL sees the tables of the artifacts among `inputs`."""
    remote_function: Callable[..., Any] | None = None
    """Runs before `compute`, possibly in another process or on another machine. It is called with
    the output directory and the path of each input."""


class StageAsset(NamedTuple):
    """A table of a stage's output that Dagster and dolci.duckdb show under its own name."""

    path: tuple[str, ...]
    description: str
    table: str

    @property
    def name(self) -> str:
        return "/".join(self.path)


@dataclass_transform(eq_default=False, frozen_default=True, kw_only_default=True)
class Stage[Metadata]:
    """A step of the build. A subclass is a frozen dataclass, and its docstring describes its asset.

    A field that holds a stage, or a list or dict of stages, declares inputs. Every other field is
    config. The cache key derives from both, and the stage can read the output of no other stage.
    `Metadata` is the type of the small value that is stored beside a task's tables.
    """

    version: ClassVar[int]
    """Increment this whenever the same inputs and config would give another output."""
    table: ClassVar[str]
    """The table that gives the asset's row count and preview."""
    is_partitioned: ClassVar[bool] = False
    min_tasks_for_process_pool: ClassVar[float] = math.inf
    """From this many remote calls on, worker processes save more time than their start costs."""
    metadata_type: ClassVar[Any] = NoneType

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for metadata_type in get_args(get_original_bases(cls)[0]):
            cls.metadata_type = metadata_type
        dataclass(frozen=True, eq=False, repr=False, kw_only=True)(cls)

    @property
    def path(self) -> tuple[str, ...]:
        """The asset key."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return "/".join(self.path)

    @property
    def description(self) -> str:
        return inspect.getdoc(self) or ""

    @property
    def is_volatile(self) -> bool:
        """True if the stage calls user code, which may read files that no cache key covers.

        A volatile stage runs in every build, and its artifacts are keyed by their content.
        """
        return False

    @property
    def secondary_assets(self) -> Sequence[StageAsset]:
        """Assets that are computed together with the stage's own, and lie upstream of it."""
        return ()

    @cached_property
    def assets(self) -> Sequence[StageAsset]:
        return (*self.secondary_assets, StageAsset(self.path, self.description, self.table))

    @property
    def namespace(self) -> str:
        """The directory of the stage's artifacts in the store, such as `benchmark_index`."""
        class_name = type(self).__name__.removesuffix("Stage")
        return re.sub("(?<=.)([A-Z])", r"_\1", class_name).lower()

    @cached_property
    def inputs(self) -> tuple[Stage[Any], ...]:
        values = _get_field_values(self).values()  # type: ignore[arg-type]
        return tuple(dict.fromkeys(stage for value in values for stage in list_stages(value)))

    @cached_property
    def config(self) -> Mapping[str, object]:
        values = _get_field_values(self)  # type: ignore[arg-type]
        return {name: value for name, value in values.items() if not list_stages(value)}

    @cached_property
    def ancestors(self) -> tuple[Stage[Any], ...]:
        """All upstream stages, in topological order."""
        return tuple(list_with_ancestors(self.inputs))

    def compute_cache_keys(self, tasks: Sequence[Task[Metadata]]) -> list[str]:
        stage_hash = hash_json([self.name, self.version, to_fingerprint(self.config)])
        input_keys = (sorted(task_input.key for task_input in task.inputs) for task in tasks)
        return [hash_json([stage_hash, keys])[:_CACHE_KEY_LENGTH] for keys in input_keys]

    def plan_tasks(self, context: StageContext) -> list[Task[Metadata]]:
        """By default, one task that reads every artifact of every input."""
        outputs = map(context.get_output, self.inputs)
        artifacts = [artifact for output in outputs for artifact in output.artifacts.values()]
        return [Task("all", artifacts, self.compute)]

    def prepare_tasks(
        self, context: StageContext, tasks: list[Task[Metadata]]
    ) -> list[Task[Metadata]]:
        """Called with the tasks that missed the cache, so that a stage can batch their work."""
        return tasks

    def summarize_metadata(self, metadata: Metadata) -> Mapping[str, object]:
        """Return the part of a single task's metadata that the UI shows."""
        return {}

    def compute(self, task: TaskContext) -> Metadata:
        """Write the tables of the default task into `task.directory`."""
        raise NotImplementedError


def list_with_ancestors(stages: Iterable[Stage[Any]]) -> list[Stage[Any]]:
    """Return `stages` and all their ancestors, in topological order."""
    return list(dict.fromkeys(item for stage in stages for item in (*stage.ancestors, stage)))


def list_stages(value: object) -> list[Stage[Any]]:
    """Return the stages in a field's value, which may nest them in lists and dicts."""
    match value:
        case Stage():
            return [value]
        case list():
            return [stage for item in value for stage in list_stages(item)]
        case dict():
            return list_stages(list(value.values()))
    return []


def _get_field_values(stage: DataclassInstance) -> dict[str, object]:
    return {field.name: getattr(stage, field.name) for field in fields(stage)}
