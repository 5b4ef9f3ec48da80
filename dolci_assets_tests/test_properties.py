"""Invariants of a build, checked on random projects. A build is too slow for hypothesis."""

import random
from collections import Counter

import pytest

from dolci_assets_tests.support.project_builder import (
    ITEM,
    ProjectBuilder,
    make_pair,
    make_random_text,
)

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
SOURCES = "abc"


def make_random_row(rng, name):
    """The id starts with the topic. Rows of one topic are duplicates, variants or translations."""
    topic = rng.randrange(400)
    prompt = make_random_text(topic, 24)
    variant = rng.choice(
        [prompt, prompt.upper(), f"{prompt} Thanks.", make_random_text((topic, name))]
    )
    row = make_pair(
        f"{topic}-{name}", variant, language="en", domain=rng.choice(["chat", "safety"])
    )
    if topic % 2 or prompt.lower() not in variant.lower():
        row |= {"prompt": variant if topic % 2 else prompt, "translation_group": topic}
    defects = [{"rejected": row["chosen"]}, {"chosen": None}, {"chosen": ITEM}, {"prompt": " "}]
    return row | (rng.choice(defects) if rng.random() < 0.1 else {})


def make_project_parameters(seed):
    rng = random.Random(seed)
    sources = {}
    for name in SOURCES:
        rows = [make_random_row(rng, f"{name}{n}") for n in range(rng.randrange(250, 400))]
        sources[name] = rows + rng.sample(rows, 10)
    mix = {
        f"part{number}": {
            "sources": [name, rng.choice(SOURCES.replace(name, ""))],
            "weight": rng.randint(1, 9),
            "per_prompt": rng.randint(1, 3),
            **rng.choice([{}, {"domains": ["chat", "safety"]}]),
        }
        for number, name in enumerate(SOURCES)
    }
    return sources, mix, rng.randrange(50, 200), rng.choice([0.1, 0.25, 0.5])


def build_project(root, sources, mix, size, validation):
    project = ProjectBuilder(root)
    project.settings["validation"] = validation
    for name, rows in sources.items():
        project.add_source(name, rows)
    return project.add_release(mix, size=size).build()


@pytest.fixture(scope="module", params=SEEDS)
def random_project(request, tmp_path_factory):
    parameters = make_project_parameters(request.param)
    return build_project(tmp_path_factory.mktemp("random_project"), *parameters), *parameters


def test_ledger_has_one_row_per_record(random_project):
    project, sources, *_ = random_project
    records = Counter((name, row["id"]) for name, rows in sources.items() for row in rows)
    assert (
        Counter(project.query_warehouse("SELECT source_id, source_row_id FROM ledger")) == records
    )
    released = project.query_warehouse(
        "SELECT source_id, source_row_id FROM ledger WHERE status = 'released'"
    )
    assert sorted(released) == sorted(
        (r["source_id"], r["source_row_id"]) for r in project.read_rows()
    )
    has_reason_by_status = project.query_warehouse(
        "SELECT DISTINCT status, stage || reason IS NOT NULL FROM ledger"
    )
    assert set(has_reason_by_status) == {("released", False), ("dropped", True), ("unused", True)}


def test_quotas_sum_to_the_size_and_follow_the_weights(random_project):
    project, _, mix, size, _ = random_project
    row_counts = Counter(
        row["transformation_log"][-1].removeprefix("mix:") for row in project.read_rows()
    )
    total_weight = sum(component["weight"] for component in mix.values())
    assert row_counts.total() == size
    assert all(
        abs(row_counts[name] - size * component["weight"] / total_weight) < 1
        for name, component in mix.items()
    )


def test_split_keeps_each_group_together(random_project):
    train, validation = (
        {name.split("-")[0] for name in random_project[0].get_released_rows(split=split)}
        for split in ("train", "validation")
    )
    assert train and validation and not train & validation


def test_release_is_independent_of_input_order(random_project, tmp_path):
    project, sources, mix, *rest = random_project
    shuffled = {name: random.Random(0).sample(rows, len(rows)) for name, rows in sources.items()}
    shuffled_project = build_project(
        tmp_path, dict(reversed(shuffled.items())), dict(reversed(mix.items())), *rest
    )
    for split in ("train", "validation"):
        expected, actual = (
            [row | {"source_revision": None} for row in builder.read_rows(split=split)]
            for builder in (project, shuffled_project)
        )
        assert actual == expected
