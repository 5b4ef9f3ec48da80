import pytest

from dolci_assets.verify.code import verify

pytestmark = pytest.mark.usefixtures("sandbox")

TESTS = ["assert f(4) == 2"]
GOOD, BAD = "def f(x):\n    return x // 2", "def f(x):\n    return x"
STUB = 'import math\n\ndef f(x):\n    """The root."""\n'


def make_block(code, language="python"):
    return f"```{language}\n{code}\n```\n"


@pytest.mark.parametrize(
    "response",
    [
        GOOD,
        GOOD.replace("\n", "\r\n"),
        f"<think>{make_block(BAD)}</think> {GOOD}",
        f"Draft:\n{make_block(BAD)}Mended:\n{make_block(GOOD, 'Python3')}",
        f"{make_block(GOOD)}Use:\n{make_block('print(f(int(input())))')}"
        f"Gives:\n{make_block('2 !', '')}",
        f"{make_block('pip install x', 'bash')}{make_block(GOOD, '')}",
        f"{make_block(GOOD)}Or:\n{make_block('def f(x) x end', 'ruby')}",
        f"Here: ```python\n{GOOD}```",
        f"```python\n{GOOD}",
        f"{GOOD}\n```\nThat is all.",
        "1. Write:\n   ```py\n   def f(x):\n       return x // 2\n   ```",
        make_block("import math")
        + make_block("def g(x): return math.isqrt(x)")
        + make_block("f = g"),
        make_block("def f(x): return g(x)") + make_block("def g(x): return 2\nprint(input())"),
        make_block('def f(x):\n    """\n    ```\n    f(4)\n    ```\n    """\n    return 2'),
        make_block("from __future__ import annotations\ndef f(x: List[Unknown]): return 2"),
        make_block("def f(x):\n    return 2  # not ```"),
    ],
)
def test_verify_extracts_program(response):
    assert verify(response, TESTS).passed


@pytest.mark.parametrize(
    "response",
    [
        "",
        "I cannot help with that.",
        f"<think>{make_block(GOOD)}",
        f"<think>{make_block(GOOD)}</think>No idea.",
        make_block(GOOD) + "No, rather:\n" + make_block(BAD),
        make_block(GOOD) + "No, rather:\n" + make_block("def f(x):\n    return ("),
        make_block(GOOD, "javascript"),
        "def f(x): return '\0\ud800'",
        "x = " + "-" * 100_000 + "1",
        "`" * 300_000,
        " " * 300_000 + "x y\n```",
        "\n" * 300_000 + "x",
    ],
    ids=lambda response: ascii(response[:30]),
)
def test_verify_fails_when_final_program_is_missing_or_wrong(response):
    assert verify(response, TESTS).passed is False


@pytest.mark.parametrize("prompt", [STUB, f"Complete this:\n{make_block(STUB)}"])
@pytest.mark.parametrize(
    "response",
    [
        "    return math.sqrt(x)",
        "    return math.sqrt(x)\n```\nDone.",
        make_block("    def g(): return math.sqrt(x)\n    return g()"),
        make_block("def f(x):\n    return math.sqrt(x)"),
    ],
)
def test_verify_joins_completion_to_stub(response, prompt):
    assert verify(response, TESTS, "f", prompt).passed
    assert verify(response, TESTS, "f").passed is False


def test_verify_ignores_solution_in_prompt():
    prompt = f"Make this faster:\n{make_block(GOOD)}"
    for response in ("pass", "Sorry", "    pass", make_block("print(1)")):
        assert verify(response, TESTS, "f", prompt).passed is False


def test_verify_skips_sample_output_block():
    response = make_block("print(int(input()) // 2)") + "prints\n" + make_block("2", "")
    assert verify(response, [{"input": "4", "output": "2"}]).passed


def test_verify_appends_call_from_later_block():
    response = make_block("def main():\n    print(input())") + "Then:\n" + make_block("main()")
    assert verify(response, [{"input": "4", "output": "4"}]).passed
