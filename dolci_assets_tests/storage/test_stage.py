from dataclasses import FrozenInstanceError, replace

import msgspec
import pytest

from dolci_assets.config.project import SAMPLE_DIRECTORY, Project
from dolci_assets.pipeline.graph import Pipeline
from dolci_assets.storage.artifacts import ArtifactStore
from dolci_assets.storage.context import UndeclaredInputError
from dolci_assets.storage.fingerprint import Lazy
from dolci_assets.storage.runner import Runner
from dolci_assets.storage.stage import Stage


class Total(msgspec.Struct):
    value: int


class RangeStage(Stage[None]):
    version = 1
    path = ("numbers",)
    table = "numbers"

    count: object

    def compute(self, task):
        count = self.count.value if isinstance(self.count, Lazy) else self.count
        task.write_query(self.table, "SELECT range AS number FROM range($count)", count=count)


class SumStage(Stage[Total]):
    version = 1
    path = ("sum",)
    table = "sum"

    numbers: RangeStage
    offset: int = 0

    def compute(self, task):
        return Total(task.sql.fetch_value("SELECT sum(number) FROM numbers") + self.offset)


class GrandparentReadingStage(Stage[None]):
    version = 1
    path = ("reader",)

    total: SumStage

    def compute(self, task):
        task.get_output(self.total.numbers)


@pytest.fixture
def materialize(tmp_path):
    """Return a function that gives a stage's output, and the names of the stages that ran."""

    def materialize_in_new_runner(stage):
        runner = Runner(ArtifactStore(tmp_path), 1)
        return runner.materialize_stage(stage), set(runner.seconds_by_stage)

    return materialize_in_new_runner


def test_runner_restores_typed_metadata_and_row_counts_from_store(materialize):
    stage = SumStage(numbers=RangeStage(count=4))
    assert materialize(stage)[1] == {"numbers", "sum"}
    output, stages_run = materialize(stage)
    assert (output.metadata, stages_run) == (Total(6), set())
    assert materialize(stage.numbers)[0].count_rows("numbers") == 4


@pytest.mark.parametrize(
    ("changes", "expected_total", "expected_stages"),
    [
        ({"offset": 10}, 16, {"sum"}),
        ({"numbers": RangeStage(count=5)}, 10, {"numbers", "sum"}),
        ({"numbers": RangeStage(count=Lazy(lambda: 5))}, 10, {"numbers", "sum"}),
        ({"numbers": RangeStage(count=Lazy(lambda: 4))}, 6, set()),
    ],
)
def test_cache_key_covers_every_field(materialize, changes, expected_total, expected_stages):
    stage = SumStage(numbers=RangeStage(count=4))
    materialize(stage)
    output, stages_run = materialize(replace(stage, **changes))
    assert (output.metadata.value, stages_run) == (expected_total, expected_stages)


def test_cache_key_fails_when_config_has_no_fingerprint(materialize):
    with pytest.raises(TypeError, match="get_fingerprint"):
        materialize(RangeStage(count=object()))


def test_stage_cannot_read_undeclared_input(materialize):
    with pytest.raises(UndeclaredInputError, match="'numbers' is not an input of 'reader'"):
        materialize(GrandparentReadingStage(total=SumStage(numbers=RangeStage(count=1))))


def test_stage_cannot_hold_state_outside_its_fields():
    with pytest.raises(FrozenInstanceError):
        RangeStage(count=1).hidden_setting = 2


def test_pipeline_lists_stages_in_topological_order_with_distinct_assets():
    stages = list(Pipeline(Project.open(SAMPLE_DIRECTORY)).stages.values())
    for index, stage in enumerate(stages):
        assert set(stage.inputs) <= set(stages[:index])
    names = [asset.name for stage in stages for asset in stage.assets]
    assert len(names) == len(set(names))
