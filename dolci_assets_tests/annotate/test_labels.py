import pyarrow as pa
import pytest

from dolci_assets.annotate.language import label_languages
from dolci_assets.annotate.turns import FlattenedTurns
from dolci_assets.config.labels import normalize_language
from dolci_assets.errors import InputError
from dolci_assets_tests.support.multilingual_sentences import SENTENCES
from dolci_assets_tests.support.project_builder import (
    REAL_DATA,
    make_pair,
    make_turns,
)

CODE = (
    "```python\n# Return the number of items that are still waiting in the queue for a worker\n```"
)


def label_prompts(prompts, declared=None, answer=""):
    table = pa.table(
        {
            "messages": [make_turns(f"u:{prompt}") for prompt in prompts],
            "chosen": [make_turns(f"a:{answer}")] * len(prompts),
        }
    )
    labels, contradictions = label_languages(
        FlattenedTurns.from_table(table), pa.array([declared] * len(prompts), "string")
    )
    return list(labels), list(contradictions)


def test_label_detects_eu_and_major_languages():
    assert label_prompts(list(SENTENCES.values()))[0] == list(SENTENCES)


def test_label_is_undetermined_when_text_has_no_prose():
    assert label_prompts(["2 + 2 = ?", CODE, "😀"])[0] == ["und"] * 3


def test_label_uses_answer_without_trace_when_prompt_is_short():
    assert label_prompts(["OK?"], answer=f"<think>{SENTENCES['en']}</think>{SENTENCES['fi']}")[
        0
    ] == ["fi"]


@pytest.mark.parametrize(
    ("declared", "prompt", "answer"),
    [
        ("de", "OK", "Yes"),
        ("de", CODE, CODE),
        ("de", "$\\frac{\\sin x}{\\cos x} = \\tan x$ \\left( \\alpha + \\beta \\right)", "$x = 1$"),
        ("de", f"{SENTENCES['en']} {SENTENCES['en']}\nÜbersetze das bitte ins Deutsche.", "Fertig"),
        ("de", SENTENCES["en"], SENTENCES["de"]),
        ("de", "2 + 2?", f"<think>{SENTENCES['en']}</think>4"),
        ("en", f"Translate this into English: {SENTENCES['ru']}", SENTENCES["en"]),
        ("bs", SENTENCES["hr"], SENTENCES["hr"]),
        ("sr", SENTENCES["hr"], SENTENCES["hr"]),
        ("cs", SENTENCES["sk"], SENTENCES["sk"]),
        ("nb", SENTENCES["da"], SENTENCES["da"]),
        ("wo", SENTENCES["fr"], "a language that the model does not know cannot be ruled out"),
    ],
)
def test_label_keeps_declared_language(declared, prompt, answer):
    assert label_prompts([prompt], declared, answer) == ([declared], [None])


def test_filter_drops_contradicted_language(project):
    french = {"prompt": SENTENCES["fr"], "chosen": "À huit heures."}
    project.add_source(
        "data",
        [
            make_pair("wrong", language="German", **french),
            make_pair("right", language="fr", **french),
        ],
    )
    assert project.build().get_drop_reasons() == {"wrong": "language/wrong_language"}
    assert "declared de, but written in fr" in project.get_reason("wrong")


@pytest.mark.real_data
def test_label_is_accurate_on_real_sentences():
    correct_count = total = 0
    for file in (REAL_DATA / "langid").glob("*.txt"):
        sentences = file.read_text("utf-8").splitlines()
        assert not any(label_prompts(sentences, file.stem)[1])
        correct_count, total = (
            correct_count + label_prompts(sentences)[0].count(file.stem),
            total + len(sentences),
        )
    assert correct_count / total > 0.98


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("no", "no"),
        ("pt-BR", "pt"),
        ("deu_Latn", "de"),
        (" GERMAN ", "de"),
        ("Greek", "el"),
        ("Standard Arabic", "ar"),
        ("zh-Hans", "zh"),
        ("python", None),
        ("cpp", None),
        ("", None),
    ],
)
def test_language_code_accepts_language_names(name, code):
    assert normalize_language(name) == code


def test_label_infers_undeclared_domain(project):
    rows = [
        make_pair("instruction_following", domain="Precise IF"),
        make_pair("legal_advice", domain="Legal advice"),
        make_pair("code", "Write a Python function that sorts."),
        make_pair("math", "Simplify $\\frac{2}{4}$."),
        make_pair("chat", "Is $5 a lot, or is $7?"),
    ]
    released = project.add_source("data", rows).build().get_released_rows()
    assert [row["domain"] for row in released.values()] == list(released)


def test_partition_refuses_column_of_web_domains(project):
    project.add_source(
        "data", [make_pair(number, domain=f"site{number}.example") for number in range(101)]
    )
    with pytest.raises(InputError, match="101 values"):
        project.build()
