import numpy as np
import pyarrow as pa
import pytest

from dolci_assets.sources.multiple_choice import split_options
from dolci_assets.text.overlap import find_overlaps
from dolci_assets.text.overlap_index import build_index
from dolci_assets.text.tokens import tokenize

STEM = "A beaver's dam mainly"
OPTIONS = ["deepens the pond", "stores bark", "attracts fish", "marks a border"]
TASK = "Name three Baltic ports."
ALPACA = (
    "Below is an instruction that describes a task. Write a response that appropriately "
    "completes the request.\n\n### Instruction:\n{}\n\n### Response:"
)


def is_match(item, text, options=None, is_prompt=True):
    questions = [(0, *split_options(item))]
    index = build_index(pa.array([item]), np.zeros(1, int), pa.array([options]), questions)
    texts = pa.array(["Hello", text])
    matches = find_overlaps(index, texts, tokenize(texts), np.arange(3), np.full(2, is_prompt))
    assert not matches.coverage[0]
    return matches.coverage[1] > 0.5


def format_question(stem, options, labels="ABCD", pattern="\n{}. {}"):
    return stem + "".join(map(pattern.format, labels, options, strict=False))


@pytest.mark.parametrize(
    "copy",
    [
        format_question(STEM, OPTIONS) + "\nAnswer:",
        format_question(STEM, OPTIONS[::-1], "1234", " ({}) {}"),
        format_question(f"Help with my quiz - {STEM}", OPTIONS, ["i", "ii", "iii", "iv"]),
        format_question(STEM, [*OPTIONS[:3], "none of these"]),
        f"Choose among {', '.join(OPTIONS)}. {STEM}",
    ],
)
@pytest.mark.parametrize("is_embedded", [False, True])
def test_find_overlaps_matches_question_with_any_labels_and_order(copy, is_embedded):
    item = format_question(STEM, OPTIONS) if is_embedded else STEM
    assert is_match(item, copy, None if is_embedded else OPTIONS)


@pytest.mark.parametrize(
    "text",
    [
        format_question(STEM, ["slows floods", "rots", "filters silt", "warms up"]),
        f"I read that {STEM} deepens the pond, which surprised me.",
    ],
)
def test_find_overlaps_ignores_stem_without_its_options(text):
    assert not is_match(STEM, text, OPTIONS)


@pytest.mark.parametrize(
    "template",
    [
        ALPACA,
        "Question: {}\nAnswer:",
        "[INST] {} [/INST]",
        "{} Let's think step by step.",
        "Solve the following problem.\n\n{}\n\nPut your final answer in \\boxed{{}}.",
        "Q: Why is ice slippery?\nA: A film of water forms.\nQ: {}\nA:",
        "Frage: {}\nAntwort:",
        "Bearbeite den Auftrag unten.\n\n### Auftrag:\n{}\n\n### Ergebnis:",
        "Lis la consigne qui suit.\n\n{}",
        "You teach geography to sailors. {}",
        "Olet opettaja. {} Pidä vastaus lyhyenä.",
        "问题：{}回答：",
        "<task>{}</task> Be brief",
        '{{"tone":"dry","job":"{}","limit":3}}',
        'Reply to "{}" in one line',
        "Homework for today\n- Draw a map\n- {}\n- Read a chapter",
        "{}\nA. Riga, Gdansk, Kiel\nB. Oslo, Bergen, Hull\nC. None",
    ],
)
def test_find_overlaps_matches_short_task_in_prompt_wrapper(template):
    assert is_match(TASK, template.format(TASK))


def test_find_overlaps_matches_single_word_when_options_follow():
    assert is_match("Beavers", format_question("Beavers", OPTIONS))


@pytest.mark.parametrize(
    ("item", "text"),
    [
        ("How are you?", "Hi! How are you? I have a question about my tax return."),
        ("Tell me a joke.", "Tell me a joke about the answer to everything."),
        ("Name three ports.", "Could you name three ports? I sail in June."),
        ("Gone with the Wind", 'Who directed "Gone with the Wind" and when?'),
        ("path join", "Why does this fail: os.path.join"),
        ("What is love?", "Who sang What is love? I forgot."),
        ("What is love?", ALPACA.format("Explain what is love in Plato's dialogues.")),
        ("Thanks", "Question: Thanks"),
    ],
)
def test_find_overlaps_ignores_common_phrase_in_chat(item, text):
    assert not is_match(item, text)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("Exercise 2: {}\nRiga, Kiel and Gdansk.", True), ("Try a quiz. {} Then rest.", False)],
)
def test_find_overlaps_requires_label_when_turn_is_not_prompt(answer, expected):
    assert is_match(TASK, answer.format(TASK), is_prompt=False) == expected
