import re

import pytest

from dolci_assets.dedupe import near_duplicates
from dolci_assets_tests.support.multilingual_sentences import SENTENCES
from dolci_assets_tests.support.project_builder import (
    WORDS,
    ProjectBuilder,
    make_pair,
    make_random_text,
    make_turns,
)

LONG = (
    "I have been asked to organise a small concert in the village hall next spring, and I would "
    "like a clear plan that covers the budget, the tickets, the chairs and the evening itself."
)
TEMPLATE = " ".join(make_random_text(number) for number in range(12))
JAPANESE = (
    "来年の春に村の公民館で小さな音楽会を開くことになりました。予算や切符や椅子の準備から当日の流れまで、"
    "初めての人にも分かりやすい計画を立てたいと考えています。雨が降った場合の対応についても教えてください。"
)
PROBLEM = (
    "A farmer plants {} rows of beans beside the river and sells every sack at the market. Find {}."
)
SURFACE = (
    "Write a function to find the surface area of a house that is shaped like a cube of given size."
)

DUPLICATES = {
    "case and spacing": ("What is a  fjord?", "what is a fjord"),
    "one short word": ("Hi", "Hi"),
    "line break": ("Prices rose 5%\nI wonder why.", "Prices rose 5% I wonder why."),
    "unicode form": ("Café crème?", "Cafe\u0301 cre\u0300me?"),
    "typo": (LONG, LONG.replace("village", "vilage")),
    "one word": (LONG, LONG.replace("clear", "good")),
    "thanks": (LONG, f"{LONG} Thanks in advance!"),
    "please": (
        "Explain how tides come about in summer.",
        "Please explain how tides come about in summer.",
    ),
    "one character": (JAPANESE, JAPANESE.replace("流れ", "流し")),
}
DISTINCT = {
    "short": ("Hi", "Why?"),
    "chinese": ("你好", "再见"),
    "accent": ("Mitä säde tarkoittaa?", "Mitä sade tarkoittaa?"),
    "template": (
        f"{TEMPLATE}\nQuestion: Why is snow white?",
        f"{TEMPLATE}\nQuestion: Who built the canal?",
    ),
    "template slot": (f"{TEMPLATE}\nTopic: jazz", f"{TEMPLATE}\nTopic: glaciers"),
    "template first": (
        f"{make_random_text('a')} {TEMPLATE}",
        f"{make_random_text('b')} {TEMPLATE}",
    ),
    "name": (f"{LONG} Answer in French.", f"{LONG} Answer in German."),
    "qualifier": (SURFACE, SURFACE.replace("the surface", "the lateral surface")),
    "one letter": (SURFACE, SURFACE.replace("house", "horse")),
    "acronym": (f"{LONG[:-1]} in the USA.", f"{LONG[:-1]} in the UK."),
    "power": ("What is 2² + 1?", "What is 22 + 1?"),
    "factorial": ("Compute n! for n = 5", "Compute n for n = 5"),
    "prime": ("Solve x' = 2", "Solve x = 2"),
    "negation": (LONG, LONG.replace("would like", "would not like")),
    "last turn": (
        make_turns(f"u:{LONG}", f"a:{TEMPLATE}", "u:Shorter"),
        make_turns(f"u:{LONG}", f"a:{TEMPLATE}", "u:Longer"),
    ),
    "shared system": (
        make_turns(f"s:{TEMPLATE}", "u:Why?"),
        make_turns(f"s:{TEMPLATE}", "u:When?"),
    ),
}
SPLIT_GROUPS = {
    "numbers": (PROBLEM.format(12, "it"), PROBLEM.format(13, "it")),
    "number words": (PROBLEM.format("three", "it"), PROBLEM.format("five", "it")),
    "symbols": (PROBLEM.format(12, "x + y"), PROBLEM.format(12, "x - y")),
    "numbers and a word": (
        PROBLEM.format(12, "it"),
        PROBLEM.format(9, "it").replace("beans", "peas"),
    ),
    "system prompts": (
        make_turns("s:Be brief.", f"u:{LONG}"),
        make_turns("s:Be thorough.", f"u:{LONG}"),
    ),
    "one conversation": (
        make_turns(f"u:{LONG}"),
        make_turns(f"u:{LONG}", "a:Here it is.", "u:Shorter"),
    ),
}


def build_prompts(project, prompts):
    rows = [make_pair(number, prompt) for number, prompt in enumerate(prompts)]
    return project.add_source("data", rows).build()


@pytest.fixture(scope="module")
def project_by_case(tmp_path_factory):
    """Cases share a build unless they share a text, in which case they would affect each other."""
    groups = []
    for name, prompts in (DUPLICATES | DISTINCT | SPLIT_GROUPS).items():
        words = re.findall(r"\w+", str(prompts).lower())
        ngrams = {tuple(words[index : index + 4]) for index in range(max(1, len(words) - 3))}
        ngrams |= {prompt for prompt in prompts if isinstance(prompt, str)}
        group = next((group for group in groups if not group["ngrams"] & ngrams), None)
        if group is None:
            groups.append(group := {"ngrams": set(), "cases": {}})
        group["ngrams"] |= ngrams
        group["cases"][name] = prompts
    projects = {}
    for group in groups:
        project = ProjectBuilder(tmp_path_factory.mktemp("dedupe"))
        project.allow_english_answers()
        rows = [
            make_pair(f"{name} {index}", prompt)
            for name, prompts in group["cases"].items()
            for index, prompt in enumerate(prompts)
        ]
        project.add_source("data", [*rows, make_pair("unrelated")]).build()
        projects |= dict.fromkeys(group["cases"], project)
    return projects


@pytest.mark.parametrize("name", DUPLICATES)
def test_dedupe_keeps_one_duplicate_and_names_it_in_ledger(project_by_case, name):
    project, row_ids = project_by_case[name], {f"{name} 0", f"{name} 1"}
    (released_id,) = row_ids & project.get_released_rows().keys()
    (dropped_id,) = row_ids - {released_id}
    assert project.get_reason(dropped_id).startswith("duplicate: ")
    assert project.get_reason(dropped_id).endswith(f"data/{released_id}")


@pytest.mark.parametrize("name", DISTINCT)
def test_dedupe_keeps_distinct_prompts(project_by_case, name):
    assert {f"{name} 0", f"{name} 1"} <= project_by_case[name].get_released_rows().keys()


@pytest.mark.parametrize("name", SPLIT_GROUPS)
def test_dedupe_keeps_variants_in_one_split_group(project_by_case, name):
    rows = project_by_case[name].get_released_rows()
    left, right, unrelated = (rows[key] for key in (f"{name} 0", f"{name} 1", "unrelated"))
    assert left["split_group"] == right["split_group"] != unrelated["split_group"]


def test_dedupe_separates_values_of_template_slot(project):
    rows = build_prompts(
        project, [LONG.replace("concert", word) for word in WORDS[:30]]
    ).read_rows()
    assert len({row["split_group"] for row in rows}) == 30


def test_dedupe_finds_near_duplicates_among_templated_rows(project, monkeypatch):
    monkeypatch.setattr(near_duplicates, "_PAIR_BATCH_SIZE", 7)
    prompts = [f"{TEMPLATE}\n{make_random_text(('task', number), 20)}" for number in range(400)]
    build_prompts(project, prompts + [f"{prompt} Thanks!" for prompt in prompts[:20]])
    assert sorted(int(name) % 400 for name in project.get_drop_reasons()) == list(range(20))


def test_dedupe_keeps_translations_in_one_split_group(project):
    project.allow_english_answers()
    rows = [
        make_pair(code, SENTENCES[code], language=code, translation_group=7)
        for code in ("cs", "sk", "fi")
    ]
    rows += [make_pair(f"sum {code}", "2 + 2?", language=code, chosen="4") for code in ("de", "fr")]
    released = project.add_source("data", rows).build().get_released_rows()
    assert len(released) == 5
    assert len({released[code]["split_group"] for code in ("cs", "sk", "fi")}) == 1


def test_dedupe_finds_duplicate_when_language_is_uncertain(project):
    project.allow_english_answers()
    project.add_source(
        "a", [make_pair("a1", "2 + 2?", chosen="4"), make_pair("a2", SENTENCES["hr"])]
    )
    project.add_source(
        "b",
        [make_pair("b1", "2 + 2?", language="en"), make_pair("b2", SENTENCES["hr"], language="bs")],
        priority=1,
    )
    assert set(project.build().get_released_rows()) == {"b1", "b2"}


def test_dedupe_ranks_eligible_duplicates_by_priority_then_margin(project):
    def make_duplicate(row_id, prompt_seed, **columns):
        return make_pair(row_id, make_random_text(prompt_seed), **columns)

    margin_rows = [
        make_duplicate(f"margin {score}", "margin", chosen_score=score, rejected_score=1)
        for score in (3, 9, 5)
    ]
    tied_row = make_duplicate("tied", "eligibility", chosen_score=1, rejected_score=1)
    project.add_source("first", [make_duplicate("first low", "a"), *margin_rows, tied_row])
    project.add_source(
        "second", [make_duplicate("high a", "a"), make_duplicate("high b", "b")], priority=1
    )
    project.add_source(
        "third", [make_duplicate("last low", "b"), make_duplicate("eligible", "eligibility")]
    )
    project.add_source(
        "closed", [make_duplicate("unlicensed", "eligibility")], priority=9, license="cc-by-nc-4.0"
    )
    mix = {name: {"sources": [name]} for name in ("first", "second")}
    project.add_release(mix | {"rest": {"sources": ["third", "closed"]}}).build()
    assert project.get_released_rows().keys() == {"high a", "high b", "margin 9", "eligible"}


def test_dedupe_applies_per_prompt_limit_and_drops_identical_answers(project):
    expected_counts, mix = {1: 1, 3: 3, "all": 5}, {}
    for limit in expected_counts:
        rows = [make_pair(f"{limit} {index}", make_random_text(limit)) for index in range(5)]
        project.add_source(f"data_{limit}", [*rows, rows[1] | {"id": f"{limit} copy"}])
        mix[f"limit_{limit}"] = {"sources": [f"data_{limit}"], "per_prompt": limit}
    released_ids = project.add_release(mix).build().get_released_rows()
    for limit, expected_count in expected_counts.items():
        assert sum(row_id.startswith(f"{limit} ") for row_id in released_ids) == expected_count
    assert list(project.get_drop_reasons().values()) == ["dedupe/duplicate"] * 9


def test_dedupe_is_independent_for_each_release(project):
    project.add_source("data", [make_pair(1, LONG), make_pair(2, LONG)])
    for kind in ("dpo", "sft", "rl"):
        project.add_release({"all": {"sources": ["data"], "per_prompt": 2}}, kind, name=kind)
    project.build()
    assert [len(project.read_rows(kind)) for kind in ("dpo", "sft", "rl")] == [2, 2, 1]


def test_dedupe_keeps_similar_prompts_when_ground_truth_differs(project):
    prompts = {"1": LONG, "2": LONG.replace("clear", "good")}
    project.add_source(
        "data", [{"prompt": p, "answer": key} for key, p in prompts.items()], "prompts"
    )
    assert len(project.add_release(kind="rl").build().read_rows()) == 2


def test_dedupe_drops_conflicting_labels_unless_priority_differs(project):
    def swap_sides(row):
        return row | {
            "id": f"not {row['id']}",
            "chosen": row["rejected"],
            "rejected": row["chosen"],
        }

    conflicting, trusted, elsewhere = (
        make_pair("conflicting"),
        make_pair("trusted"),
        make_pair("elsewhere"),
    )
    other_prompt = swap_sides(elsewhere) | {"prompt": make_random_text("another")}
    project.add_source(
        "low", [conflicting, swap_sides(conflicting), swap_sides(trusted), elsewhere, other_prompt]
    )
    project.add_source("high", [trusted], priority=1).build()
    assert project.get_released_rows().keys() == {"trusted", "elsewhere", "not elsewhere"}
    assert set(project.get_drop_reasons().values()) == {"filter/labelled_both_ways"}
