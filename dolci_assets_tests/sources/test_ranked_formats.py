import json
import random

import pytest

from dolci_assets.errors import InputError
from dolci_assets.sources import batches
from dolci_assets_tests.sources.reading import build_candidates, format_messages
from dolci_assets_tests.support.project_builder import (
    ITEM,
    ProjectBuilder,
    make_random_text,
    make_turns,
)


def get_pair_texts(project, name="main"):
    """Each pair as (last turn of the prompt, chosen, rejected)."""
    parts = ("messages", "chosen", "rejected")
    return {tuple(row[part][-1]["content"] for part in parts) for row in project.read_rows(name)}


def make_rating(prompt, response, helpfulness, **more):
    scores = {"helpfulness": helpfulness, "correctness": 3, "coherence": 3, "verbosity": 2}
    return {"id": f"{prompt} {response}", "prompt": prompt, "response": response} | scores | more


@pytest.mark.parametrize("seed", range(2))
def test_ratings_pair_the_best_with_the_worst_in_any_order_and_record_ties(
    project, monkeypatch, seed
):
    monkeypatch.setattr(batches, "SHARD_BYTES", 1000)
    rows = [
        *(make_rating("Tied", name, 4) for name in "abc"),
        *(make_rating("Clear", name, score) for name, score in zip("abc", (5, 5, 2), strict=True)),
        make_rating("Wordy", "long", 3, verbosity=4, complexity=4),
        make_rating("Wordy", "short", 3, verbosity=0, complexity=0),
        make_rating("Mixed", "a", 3, correctness=0),
        make_rating("Mixed", "b", 2, correctness=4),
        make_rating("Alone", "a", 4),
        make_rating("Alone", "b", 7),
    ]
    random.Random(seed).shuffle(rows)
    assert get_pair_texts(project.add_source("data", rows, "ratings").build()) == {
        ("Clear", "b", "c")
    }
    (row,) = project.read_rows()
    assert (row["source_row_id"], row["preference_margin"]) == ("Clear b", 3)
    assert "pair:best against worst of 3, by helpfulness" in row["transformation_log"]
    assert project.get_drop_reasons() == {
        **dict.fromkeys(["Tied a", "Tied b", "Tied c", "Wordy long", "Wordy short"], "filter/tie"),
        **dict.fromkeys(["Mixed a", "Mixed b"], "select/labels_disagree"),
        "Alone a": "select/one_response",
        "Alone b": "read/invalid_score",
    }
    assert project.query_warehouse("SELECT count(*) FROM ledger WHERE status = 'released'") == [
        (3,)
    ]


def test_helpsteer_preferences_and_their_turn_markers(project):
    prompt = "Hi\n<extra_id_1>Assistant\nHello\n<extra_id_1>User\n{}"
    rows = [
        {
            "id": n,
            "split": split,
            "prompt": prompt.format(n),
            "response_1": "one",
            "response_2": "two",
            "preference_strength": n,
        }
        for n, split in [(-2, "train"), (3, "train"), (0, "train"), (4, "train"), (1, "val")]
    ]
    project.add_source("data", rows, "ratings", where={"split": "train"}).build()
    assert get_pair_texts(project) == {("-2", "one", "two"), ("3", "two", "one")}
    assert format_messages(project.get_released_rows()["3"]["messages"]) == [
        "u:Hi",
        "a:Hello",
        "u:3",
    ]
    assert project.get_drop_reasons() == {
        "0": "filter/tie",
        "4": "read/invalid_score",
        "1": "select/not_selected",
    }


def test_ultrafeedback_is_ranked_by_its_aspects_and_not_its_overall_score(project):
    def completion(response, overall, *ratings):
        aspects = zip(("helpfulness", "honesty", "truthfulness"), ratings, strict=False)
        notes = {name: {"Rating": rating} for name, rating in aspects}
        return {"response": response, "overall_score": overall, "annotations": notes}

    completions = {
        "Clear": [
            completion("bad", 10, "1", "2"),
            completion("good", 7, "5", "N/A"),
            completion("none", 9, "N/A"),
        ],
        "Close": [completion("a", 9, "4", "4", "4"), completion("b", 2, "4", "4", "3")],
        "Empty": [],
    }
    rows = [
        {"id": name, "instruction": name, "completions": item} for name, item in completions.items()
    ]
    assert get_pair_texts(project.add_source("data", rows, "ratings").build()) == {
        ("Clear", "good", "bad")
    }
    assert project.get_drop_reasons() == {
        "Close": "select/small_margin",
        "Empty": "select/one_response",
    }


def make_arena_55k_vote(name, asked, a, b, winner):
    texts = {"prompt": asked, "response_a": a, "response_b": b}
    flags = {f"winner_{item}": int(item == winner) for item in ("model_a", "model_b", "tie")}
    return {"id": name, **{column: json.dumps(item) for column, item in texts.items()}, **flags}


def make_arena_140k_vote(name, winner):
    def side(answer):
        return [
            item | {"content": [{"type": "text", "text": item["content"]}]}
            for item in make_turns(f"u:{name}", answer)
        ]

    return {
        "id": name,
        "conversation_a": side("a:A"),
        "conversation_b": side("a:B"),
        "winner": winner,
    }


def test_votes_in_each_of_arenas_layouts(project):
    rows = [
        make_arena_55k_vote("a", ["One"], ["A"], ["B"], "model_a"),
        make_arena_55k_vote("b", ["Two"], ["A"], ["B"], "model_b"),
        make_arena_55k_vote("shared", ["Hi", "Three"], ["Hello", "A"], ["Hello", "B"], "model_b"),
        make_arena_55k_vote("diverged", ["Hi", "Four"], ["Hello", "A"], ["Hey", "B"], "model_a"),
        make_arena_55k_vote("null", ["Five"], [None], ["B"], "model_b"),
        make_arena_55k_vote("tie", ["Six"], ["A"], ["B"], "tie"),
        make_arena_55k_vote("no vote", ["Seven"], ["A"], ["B"], None),
        make_arena_140k_vote("Eight", "model_b"),
        make_arena_140k_vote("bad", "both_bad"),
        make_arena_140k_vote("bad too", "tie (bothbad)"),
        make_arena_140k_vote("unclear", "1"),
        {"prompt": '["Nine"]', "response_a": "A", "response_b": "B", "winner": "A"},
    ]
    assert get_pair_texts(project.add_source("data", rows, "votes").build()) == {
        *((prompt, "A", "B") for prompt in ("One", '["Nine"]')),
        *((prompt, "B", "A") for prompt in ("Two", "Three", "Eight")),
    }
    assert project.get_drop_reasons() == {
        "diverged": "filter/context_mismatch",
        "null": "filter/empty_turn",
        "tie": "filter/tie",
        **dict.fromkeys(["no vote", "unclear"], "read/invalid_verdict"),
        **dict.fromkeys(["bad", "bad too"], "select/both_bad"),
    }


def test_protected_votes_protect_every_prompt_whatever_the_verdict(project):
    project.add_source(
        "bench",
        [make_arena_55k_vote("q", [ITEM], ["A"], ["B"], None)],
        "votes",
        decision="protected_eval",
    )
    rows = [
        make_arena_55k_vote(name, [text], ["A"], ["B"], "model_a")
        for name, text in [("leak", ITEM), ("ok", make_random_text(1))]
    ]
    assert project.add_source("data", rows, "votes").build().get_drop_reasons() == {
        "leak": "decontaminate/protected_overlap"
    }


def node(text, *replies, **more):
    role = "prompter" if text.endswith("?") else "assistant"
    return {
        "message_id": text,
        "text": text,
        "role": role,
        "lang": "pt-BR",
        "replies": list(replies),
        **more,
    }


def ranked(question, **more):
    return node(
        question, node(f"{question} good", rank=0), node(f"{question} poor", rank=1), **more
    )


TREE = node(
    "Root?",
    node("worst", rank=2),
    node("best", ranked("Next?"), ranked("Gone?", deleted=True), rank=0),
    node("middle", rank=1),
    node("deleted", ranked("Below?"), rank=0, deleted=True),
    node("synthetic", rank=0, synthetic=True),
    node("failed", rank=0, review_result=False),
    node("unranked", rank=None),
)


def flat(message, parent=None):
    yield {key: value for key, value in message.items() if key != "replies"} | {
        "parent_id": parent,
        "message_tree_id": "t",
    }
    for reply in message["replies"]:
        yield from flat(reply, message["message_id"])


@pytest.mark.parametrize("layout", ["nested", "flat", "reversed"])
def test_tree_yields_sibling_pairs_and_best_path(project, layout):
    rows = {
        "nested": [{"message_tree_id": "t", "prompt": TREE}],
        "flat": list(flat(TREE)),
        "reversed": list(flat(TREE))[::-1],
    }[layout]
    project.add_source("data", rows, "tree").add_release().add_release(kind="sft", name="sft")
    project.add_release({"all": {"sources": ["data"], "per_prompt": "all"}}, name="every").build()

    assert get_pair_texts(project) == {
        ("Root?", "best", "worst"),
        ("Next?", "Next? good", "Next? poor"),
    }
    assert get_pair_texts(project, "every") - get_pair_texts(project) == {
        ("Root?", "best", "middle"),
        ("Root?", "middle", "worst"),
    }
    (path,) = project.read_rows("sft")
    assert (format_messages(path["messages"]), path["language"]) == (
        ["u:Root?", "a:best", "u:Next?", "a:Next? good"],
        "pt",
    )
    assert project.query_warehouse("SELECT DISTINCT count(*) FROM ledger GROUP BY release") == [
        (len(rows),)
    ]
    if layout != "nested":
        assert {
            name: project.get_drop_reasons()[name]
            for name in ("deleted", "failed", "Below?", "middle")
        } == {
            "deleted": "select/deleted",
            "failed": "select/failed_review",
            "Below?": "select/no_pair",
            "middle": "dedupe/duplicate",
        }


def test_tree_drops_orphans_and_cycles(project):
    loop = [
        next(flat(node(text))) | {"parent_id": parent}
        for text, parent in [("A?", "B"), ("B", "A?"), ("C", "gone")]
    ]
    project.add_source("data", [*flat(ranked("Root?")), *loop], "tree").build()
    assert project.get_drop_reasons() == dict.fromkeys(["A?", "B", "C"], "select/no_pair")


@pytest.mark.slow
def test_groups_give_the_same_bytes_with_any_shard_size_and_workers(tmp_path, monkeypatch):
    rows = [
        make_rating(make_random_text(n), name, score)
        for name, score in [("a", 4), ("b", 1)]
        for n in range(300)
    ]
    releases = []
    for workers, shard_bytes in [(1, 1 << 30), (2, 10_000)]:
        monkeypatch.setattr(batches, "SHARD_BYTES", shard_bytes)
        project = (
            ProjectBuilder(tmp_path / str(workers))
            .add_source("data", rows, "ratings")
            .build(workers)
        )
        releases.append(project.read_release_bytes())
    assert (len(project.read_rows()), releases[0]) == (300, releases[1])


def test_ratings_pair_combines_the_licenses_of_its_records(project):
    rows = [make_rating(p, "a", 4, license="mit") for p in "PQ"]
    rows += [
        make_rating("P", "b", 1, license="cc-by-nc-4.0"),
        make_rating("Q", "b", 1, license="isc"),
    ]
    (row,) = project.add_source("data", rows, "ratings").build().read_rows()
    assert (row["source_license"], project.get_drop_reasons()["P a"]) == (
        "mit AND isc",
        "policy/license_not_allowed",
    )


@pytest.mark.parametrize(
    ("scores", "columns", "expected"),
    [
        (
            [{"helpfulness": 4, "correctness": 2}, {"helpfulness": 1, "correctness": 3}],
            {"score": "correctness"},
            "10",
        ),
        ([{"helpfulness": 9}, {"helpfulness": 3}], {"score": "helpfulness"}, "01"),
        ([{"helpfulness": 4}, {"helpfulness": 2, "correctness": 4}], {}, "01"),
        ([{"helpfulness": 5, "honesty": 1}, {"helpfulness": 4, "honesty": 5}], {}, "10"),
        ([{"helpfulness": h, "correctness": c} for h, c in [(4, 2), (2, 4), (3, 0)]], {}, "02"),
    ],
)
def test_ratings_select_the_score_column(project, scores, columns, expected):
    rows = [{"prompt": "Q", "response": str(number), **item} for number, item in enumerate(scores)]
    assert get_pair_texts(project.add_source("data", rows, "ratings", columns=columns).build()) == {
        ("Q", *expected)
    }


def test_flat_trees_without_null_keys_or_tree_ids_and_with_float_parents(project):
    rows = []
    for root in (10, 20):
        rows.append({"message_id": root, "role": "prompter", "text": f"{root}?"})
        for rank in (0, 1):
            ids = {"message_id": root + 1 + rank, "parent_id": float(root)}
            rows.append(ids | {"role": "assistant", "text": str(rank), "rank": rank})
    assert get_pair_texts(project.add_source("data", rows, "tree").build()) == {
        ("10?", "0", "1"),
        ("20?", "0", "1"),
    }


def test_votes_drop_row_when_a_side_is_missing(project):
    rows = [
        make_arena_55k_vote(str(b), ["Q"], ["A"], b, "model_a")
        for b in ([], None, ["B"], ["B"], ["B"])
    ]
    project.add_source("data", rows, "votes").build()
    assert (
        get_pair_texts(project),
        project.get_drop_reasons()["None"],
        project.get_drop_reasons()["[]"],
    ) == (
        {("Q", "A", "B")},
        *["read/uneven_turns"] * 2,
    )


def test_build_reports_the_cause_when_ratings_give_no_pair(project):
    with pytest.raises(InputError, match="line 1: a pair needs two"):
        project.add_source("data", [make_rating("Q", "a", 4)], "ratings").build()


COMPARED = {"prompt": "Q", "response_1": "A", "response_2": "B", "preference": 1}


@pytest.mark.parametrize(
    ("format", "row"),
    [
        ("ratings", COMPARED),
        ("votes", {"prompt": "Q", "response_a": "A", "response_b": "B", "winner": "a"}),
        ("preference", {"prompt": "Q", "chosen": "A", "rejected": "B"}),
    ],
)
def test_pair_formats_keep_tools(format, row):
    tools = [{"name": "f"}]
    inside = [{"role": "user", "content": "Q", "functions": tools}]
    for more in ({"tools": tools}, {"prompt": inside}):
        assert json.loads(build_candidates(format, row | more)[0].tools) == tools


def test_ledger_names_other_row_for_duplicate(project):
    trees = [{"message_tree_id": "t", "prompt": TREE}] * 2
    project.add_source("data", trees, "tree").build()
    actual = project.query_warehouse("""
        SELECT DISTINCT record, outcomes.reason.detail FROM "releases/main/mix/outcomes" AS outcomes
        WHERE outcomes.reason.stage = 'dedupe'""")
    named = {(record, reason.split(" as ")[1]) for record, reason in actual}
    assert {name for _, name in named} == {"another row of this record", "data.jsonl:1"}
    assert (1, "data.jsonl:1") not in named


def test_flat_messages_are_linked_by_their_id_and_not_their_trees():
    root, *replies = ({"id": item.pop("message_id"), **item} for item in flat(ranked("Root?")))
    assert build_candidates("tree", root, replies)[0].chosen[0][1] == "Root? good"
