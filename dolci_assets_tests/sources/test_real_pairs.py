"""The pairs of each real file, counted again in the plainest way, without any of dolci's code."""

import json
from collections import defaultdict

import pytest

from dolci_assets.errors import InputError
from dolci_assets_tests.support.project_builder import REAL_DATA

pytestmark = pytest.mark.real_data


def load_records(name):
    content = (REAL_DATA / name).read_bytes()
    return (
        json.loads(content)
        if name.endswith(".json")
        else list(map(json.loads, content.splitlines()))
    )


def assert_pairs(project, name, format, expected):
    """Every pair is released in the right direction, and no other is."""
    project.settings["filters"] = {
        "skip": ["identity", "knowledge_cutoff", "broken_code", "broken_formula"]
    }
    project.add_source("data", [], format, path=str(REAL_DATA / name))
    project.add_release({"all": {"sources": ["data"], "per_prompt": "all"}}).build()
    actual = [
        tuple(row[side][-1]["content"].strip() for side in ("chosen", "rejected"))
        for row in project.read_rows()
    ]
    stripped = {
        (chosen.strip(), rejected.strip()) for chosen, rejected in expected if chosen and rejected
    }
    usable = {(a, b) for a, b in stripped if a != b and a.strip("\u200b") and b.strip("\u200b")}
    usable = {(a, b) for a, b in usable if "\ufffd" not in a}  # dropped as mojibake
    assert len(actual) >= 4
    assert usable.issuperset(actual)
    # A pair that comes both ways round is never released both ways.
    assert {(a, b) for a, b in usable if (b, a) not in usable} <= set(actual)
    assert len(actual) == len(set(map(frozenset, actual)))
    assert project.query_warehouse("SELECT count(*) FROM ledger") == [(len(load_records(name)),)]


def get_last_text(side):
    turn = side[-1] if isinstance(side, list) else side
    return turn.get("content", turn.get("value"))


def get_conversation_sides(row):
    return get_last_text(row["chosen"]), get_last_text(row["rejected"])


def get_text_sides(row):
    return row["chosen"], row["rejected"]


def get_scored_sides(row, scores):
    return scores["score_chosen"] > scores["score_rejected"]


def get_transcript_sides(row):
    # One transcript has two answers in a row, and is dropped for its role order.
    roles = [
        turn[0] for turn in row["chosen"].split("\n\n") if turn.startswith(("Human:", "Assistant:"))
    ]
    return "AA" not in "".join(roles) and [
        side.rsplit("\n\nAssistant:", 1)[1] for side in get_text_sides(row)
    ]


PREFERENCE = {
    "preference/dpo_en_sharegpt.json": get_conversation_sides,
    "preference/dpo_zh_system_question.jsonl": lambda row: (
        row["response_chosen"],
        row["response_rejected"],
    ),
    "preference/hh_dahoas_prompt_split.jsonl": get_text_sides,
    "preference/hh_helpful_base.jsonl": get_transcript_sides,
    "preference/nemotron_cascade_rm_messages.jsonl": get_conversation_sides,
    "preference/orca_dpo_openai_format.jsonl": lambda row: (
        get_last_text(row["preferred_output"]),
        get_last_text(row["non_preferred_output"]),
    ),
    "preference/ultrafeedback_argilla_sharegpt.jsonl": lambda row: (
        row["chosen-rating"] > row["rejected-rating"] and get_conversation_sides(row)
    ),
    "preference/ultrafeedback_binarized.jsonl": lambda row: (
        get_scored_sides(row, row) and get_conversation_sides(row)
    ),
    "preference/ultrafeedback_flat.jsonl": lambda row: (
        get_scored_sides(row, row["metadata"]) and get_text_sides(row)
    ),
    "dolci/instruct_dpo.jsonl": get_conversation_sides,
    "dolci/think_dpo.jsonl": get_conversation_sides,
}


@pytest.mark.parametrize("name", PREFERENCE)
def test_preference_releases_real_pairs(project, name):
    assert_pairs(
        project, name, "preference", filter(None, map(PREFERENCE[name], load_records(name)))
    )


def test_unpaired_rows_get_a_message(project):
    with pytest.raises(InputError, match="as KTO uses, is not a pair"):
        project.add_source("data", [], path=str(REAL_DATA / "preference/kto_unpaired.json")).build()


def test_ratings_releases_helpsteer3_pairs(project):
    name = "helpsteer/helpsteer3_preference.jsonl"
    pairs = [
        (row["response1"], row["response2"])[:: -1 if row["overall_preference"] > 0 else 1]
        for row in load_records(name)
    ]
    assert_pairs(project, name, "ratings", pairs)


@pytest.mark.parametrize("name", ["helpsteer/helpsteer1.jsonl", "helpsteer/helpsteer2.jsonl"])
def test_ratings_releases_helpsteer_pairs(project, name):
    by_prompt = defaultdict(lambda: defaultdict(list))
    for row in load_records(name):
        by_prompt[row["prompt"]][row["response"].strip()].append(
            [row["helpfulness"], row["correctness"], row["coherence"]]
        )
    pairs = []
    for responses in by_prompt.values():
        means = sorted(
            ([sum(s) / len(s) for s in zip(*scores, strict=True)], text)
            for text, scores in responses.items()
        )
        (low, worst), (high, best) = means[0], means[-1]
        if high[0] - low[0] >= 0.5:
            assert sum(high) > sum(low) or all(
                a[0] <= b[0] or sum(a) <= sum(b) for a, _ in means for b, _ in means
            )
            pairs += [(best, worst)] * (sum(high) > sum(low))
    assert_pairs(project, name, "ratings", pairs)


def test_votes_releases_arena_pairs(project):
    pairs = []
    for row in load_records("arena/arena_55k.jsonl"):
        a, b = json.loads(row["response_a"]), json.loads(row["response_b"])
        if not row["winner_tie"] and a[:-1] == b[:-1]:
            pairs.append((a[-1], b[-1]) if row["winner_model_a"] else (b[-1], a[-1]))
    assert_pairs(project, "arena/arena_55k.jsonl", "votes", pairs)


def list_sibling_pairs(messages):
    by_id = {item["message_id"]: item for item in messages}

    def sound(item):
        good = (
            item
            and not item["deleted"]
            and not item["synthetic"]
            and item["review_result"] is not False
        )
        return good and (item["parent_id"] is None or sound(by_id.get(item["parent_id"])))

    answers = [
        m for m in messages if m["role"] == "assistant" and m["rank"] is not None and sound(m)
    ]
    return [
        (a["text"], b["text"])
        for a in answers
        for b in answers
        if a["parent_id"] == b["parent_id"] and a["rank"] < b["rank"]
    ]


def test_tree_releases_pairs_when_flat(project):
    name = "oasst/oasst1_en_messages_flat.jsonl"
    assert_pairs(project, name, "tree", list_sibling_pairs(load_records(name)))


def test_tree_releases_pairs_when_nested(project):
    name = "oasst/oasst2_trees_multilingual.jsonl"
    rejected = ("aborted_low_grade", "halted_by_moderator")
    messages = [tree["prompt"] for tree in load_records(name) if tree["tree_state"] not in rejected]
    for item in messages:
        messages += item["replies"] or []
    assert_pairs(project, name, "tree", list_sibling_pairs(messages))
