import subprocess
import sys

import pytest

from dolci_assets.text.reasoning import parse_reasoning_trace, restore_opening_tag, strip_reasoning


@pytest.mark.parametrize("tag", ["think", "thinking", "reasoning", "THINKING"])
@pytest.mark.parametrize(
    ("template", "answer", "is_cut_off", "has_error"),
    [
        ("<{0}>Hm.</{0}>Four.", "Four.", False, False),
        ("\n<{0}>Hm.\n</{0}>\nFour.", "\nFour.", False, False),
        ("<{0}>Hm.", None, True, False),
        ("<{0}>Hm.</{0}> ", " ", True, False),
        ("Hm.</{0}>Four.", "Four.", False, True),
        ("<{0}>Hm.</{0}>Five.</{0}>Four.", "Four.", False, True),
        ("<{0}>Hm.</{0}>Four. <{0}>Or", None, False, True),
        ("<{0}>Hm.</{0}>End with `</{0}>`.", "End with `</{0}>`.", False, False),
        ("Hm. ``` is odd.</{0}>```py\nx\n```", "```py\nx\n```", False, True),
    ],
)
def test_parser_treats_all_tags_alike(tag, template, answer, is_cut_off, has_error):
    trace = parse_reasoning_trace(template.format(tag))
    assert trace.answer == (answer and answer.format(tag))
    assert trace.reasoning.startswith("Hm.")
    assert (trace.has_tags, trace.is_cut_off, bool(trace.error)) == (True, is_cut_off, has_error)


@pytest.mark.parametrize(
    "text",
    [
        "Four.",
        "The <think> tag starts a trace.",
        'Split at "</think>" first.',
        '```python\ntext.split("</think>")\n```',
        "As XML: <reasoning>It is even.</reasoning><answer>4</answer>",
    ],
)
def test_parser_finds_no_trace_when_tag_is_mentioned(text):
    assert not parse_reasoning_trace(text).has_tags
    assert strip_reasoning(text) == restore_opening_tag(text) == text


@pytest.mark.parametrize("tag", ["think", "thinking"])
def test_restore_opening_tag_completes_trace_once(tag):
    expected = f"<{tag}>\nHm.</{tag}>Four."
    assert restore_opening_tag(f" Hm.</{tag}>Four.") == restore_opening_tag(expected) == expected


def test_parser_imports_no_numeric_library():
    script = "import sys, dolci_assets.text.reasoning; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "numpy", "pyarrow"} & set(modules)


def test_restore_opening_tag_changes_nothing_when_prose_names_closing_tag():
    text = "End the trace with </think> as usual."
    assert restore_opening_tag(text) == text
