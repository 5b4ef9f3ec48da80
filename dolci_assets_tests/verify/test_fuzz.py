"""Fuzzes each verifier with the tokens that its parser matches. DOLCI_TEST_LONG=1 runs more."""

import json
import os
import random
import time
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolci_assets.verify import infer_verifier_kind, key_fault, verify
from dolci_assets.verify.code import extract, verifier
from dolci_assets.verify.math import symbolic
from dolci_assets_tests.support.constraint_examples import CONSTRAINTS

IS_LONG = bool(os.environ.get("DOLCI_TEST_LONG"))
FUZZ = settings(max_examples=800 if IS_LONG else 25)
BASE_LENGTH = 4000


def parse_tokens(text):
    """Split `text` on whitespace. `·` encodes a space, and a pilcrow a line break."""
    common_tokens = [
        *" \n\t.,:;!?-*\"'()[]{}<>\\`0",
        "\r\n",
        "\0",
        "\ud800",
        "\u0301\u0316",
        "İ",
        "ß",
    ]
    common_tokens += ["<think>", "</think>", "```", "word ", "Word. ", "中", "٣", "²", "\ufeff"]
    return common_tokens + [item.replace("·", " ").replace("¶", "\n") for item in text.split()]


MATH = parse_tokens(r"""
    1 2 10 0.5 1,000 1e9 1e999999 x y e i A ^ _ / + = ≤ ≠ ∈ ∪ ± | % ° $ $$ & ½ ! ... \\ \{ \} \[ \]
    \boxed{ \boxed <answer> </answer> #### A: <<1 ** The·answer·is· Die·Antwort·lautet· So· ·or·
    ·and· ·not· Wait,· maybe· \frac \frac{1}{2} \sqrt \sqrt[ \sin \log \log_ \binom \pi \infty \dots
    \overline \mod \max \gcd \lfloor \rfloor \text{ \sum_{k=1}^ \int_0^ dx \lim_{x\to \mathbb{R}
    \begin{pmatrix} \end{pmatrix} \begin{cases} \end{cases} (1,2) f(x) x= x< ·km ·hours ·pm 4:30
    ·million ·for·all·x \forall twelve half none yes \left \right \cap \setminus \equiv""")
TOKENS = {
    "math": MATH,
    "short": parse_tokens(r"""
        Lyon the ·or· ·is· ·not· So· maybe· yes 1 B \boxed{ <answer> </answer> The·answer·is· | |¶
        |a|b|¶ --- {"a": {"solution": {"header":["a"],"rows": [[ ]] [] {} null "b" A.B. & + #"""),
    "tools": parse_tokens("""
        <tool_call> </tool_call> [TOOL_CALLS] <function= ```json¶ {"name": "w" "name" {"w":
        ,"arguments": {"city": "Bergen" w( city= a.b( {"role":"assistant","content": {"tool_calls":
        {"function": {"type":"text","text": null true NaN 1e999999 [] {} \\" \\ud800 ** lambda"""),
    "if": parse_tokens("""
        *** ****** ¶¶ << >> -· P.S. Section·1 e.g. Mr. 1. am·3. 。 ภาษา Ελ; … » ’ aba A I _"""),
    "code": parse_tokens("""
        ```python¶ ~~~ def·f(x): def·g(): class·Solution: ¶···· return·x f(1) x·=· pass import·os
        from·a·import·* input() print( if·x: try: finally: lambda: ''' # @ List async· yield·"""),
}
TOOLS = [{"name": "w", "parameters": {"city": {"type": "str"}}}]
ANSWERS = r"""7351 ; -73.51 ; \frac{\sqrt{73}}{19} ; (73, 19) ; x^2 + 73 ; [73, \infty) ; 73:19
    ; y = 73x + 19 ; 73 km ; \{73, 19\} ; x > 73 ; 73, 19 ; \begin{pmatrix} 73 \\ 19 \end{pmatrix}
    ; (G) ; 7:31 pm ; 73\% ; \text{Ouagadougou}"""
EVERY_CONSTRAINT = dict(CONSTRAINTS)
# No fuzzed response contains these answers.
ROWS = {
    "math": [{"answer": item.strip()} for item in ANSWERS.split(";")],
    "short": [
        {"answer": item}
        for item in ("Ouagadougou", '["Ada Lovelace", "7351"]', '{"House 1": {"Name": "Ada"}}')
    ],
    "tools": [
        {"tools": TOOLS, "answer": [answer]}
        for answer in ({"w": {"city": ["Oslo"]}}, {"name": "w", "arguments": {"city": "Oslo"}})
    ],
    "if": [
        {"instruction_id_list": list(EVERY_CONSTRAINT), "kwargs": list(EVERY_CONSTRAINT.values())},
        {"instruction_id_list": ["keywords:existence"], "kwargs": [{"keywords": ["Ouagadougou"]}]},
    ],
    "code": [
        {"tests": tests, "prompt": 'def f(x):\n    """Doubles."""\n'}
        for tests in (["assert f(1) == 7351"], [{"input": [1], "output": 7351}])
    ]
    + [{"tests": [{"input": "1", "output": "7351"}]}],
}
BOXED = ("\\boxed{", "}")
FRAMES = {
    "math": [BOXED, ("The answer is ", "."), ("\\boxed{1} ", ""), ("", "\\boxed{1}</answer>")],
    "short": [BOXED, ("The answer is ", ".")],
    "tools": [("<tool_call>", "</tool_call>"), ('{"name": "w", "arguments": {"city": "', '"}}')],
    "if": [],
    "code": [("```python\n", "\n```"), ("def f(x):\n    ", "")],
}


def make_text_strategy(kind):
    return st.lists(st.sampled_from(TOKENS[kind]), max_size=12).map("".join)


def get_frames(kind):
    return [("", ""), *FRAMES[kind]]


@pytest.fixture(autouse=True, scope="module")
def disable_sympy():
    """Skip the SymPy worker, which starts slowly and receives only parsed trees."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(symbolic, "_run_worker", lambda *trees: None)
        yield


def verify_without_internal_error(kind, response, row):
    verdict = verify(kind, response, row)
    assert not verdict.reason.startswith(("the verifier failed", "cannot verify")), verdict
    return verdict


def parse_response(kind, response, row):
    """Verify `response`. For code, only extract the program, since its run time is arbitrary."""
    if kind != "code":
        verify_without_internal_error(kind, response, row)
    elif blocks := extract.extract_blocks(response):
        with suppress(SyntaxError):
            ground_truth = verifier._parse_tests(row["tests"], None, "")
            verifier._build_plan(
                ground_truth, blocks, extract.extract_stub(row.get("prompt")), "", None
            )


@pytest.mark.parametrize("kind", TOKENS)
@FUZZ
@given(data=st.data())
def test_verify_neither_raises_nor_passes_on_fuzzed_response(kind, data):
    text, language = (
        data.draw(make_text_strategy(kind)),
        data.draw(st.sampled_from([None, "de", "fr", "xx"])),
    )
    for (head, tail), row in product(get_frames(kind), ROWS[kind]):
        assert not verify_without_internal_error(
            kind, head + text + tail, row | {"language": language}
        ).passed


@pytest.mark.parametrize("kind", TOKENS)
@FUZZ
@given(data=st.data())
def test_verify_never_passes_blank_response_on_fuzzed_ground_truth(kind, data):
    ground_truth, text = data.draw(make_text_strategy(kind)), data.draw(make_text_strategy(kind))
    column = data.draw(st.sampled_from(sorted(ROWS[kind][0])))
    row = ROWS[kind][0] | {column: ground_truth}
    infer_verifier_kind(row)
    assert not (key_fault(kind, row) or "").startswith("the tests cannot be read")
    assert not verify_without_internal_error(kind, " ", row).passed
    for head, tail in get_frames(kind):
        verify_without_internal_error(kind, head + text + tail, row)
        verify_without_internal_error(kind, head + ground_truth + tail, row)


ATOMS = r"0 1 2 7 99 0.5 10^{9} 1e-30 x y n e i \pi"
FORMS = r"""(@)+(@) (@)-(@) (@)(@) \frac{@}{@} (@)^{@} \sqrt[@]{@} \binom{@}{@} \log_{@}(@) -(@)
    \gcd(@,@) \max(@,@) (@)\mod(@) \sqrt{@} \sin(@) \tan(@) \arcsin(@) \exp(@) \ln(@) \log(@) (@)!
    |@| \lfloor(@)\rfloor f(@)"""
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS.split()),
    lambda inner: st.builds(
        lambda form, a, b: form.replace("@", a, 1).replace("@", b),
        st.sampled_from(FORMS.split()),
        inner,
        inner,
    ),
    max_leaves=6,
)
NAMES = """name arguments function tool_calls role content type properties required items anyOf $ref
    enum default w city string solution header rows #"""
STRUCTURES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", *NAMES.split()]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(FUZZ, max_examples=4 * FUZZ.max_examples)
@given(EXPRESSIONS, st.sampled_from(["({})+1", "({})-10^{{-20}}", "({})+z"]))
def test_math_verify_never_passes_perturbed_expression(expression, perturbation):
    row = {"answer": perturbation.format(expression)}
    assert not verify_without_internal_error("math", expression.join(BOXED), row).passed
    key_fault("math", row)


@FUZZ
@given(STRUCTURES, STRUCTURES)
def test_verify_handles_arbitrary_json(first_value, second_value):
    declared = [
        {"name": "w", "parameters": {"type": "object", "properties": {"city": first_value}}}
    ]
    call, text = {"name": "w", "arguments": {"city": second_value}}, json.dumps(second_value)
    for response, row in product([second_value, text], ROWS["tools"]):
        assert not verify_without_internal_error("tools", response, row).passed
    for tools, answer in product([first_value, declared, TOOLS], [None, second_value, [call]]):
        verify_without_internal_error("tools", call, {"tools": tools, "answer": answer})
        key_fault("tools", {"tools": tools, "answer": answer})
    assert not verify_without_internal_error("short", text, ROWS["short"][-1]).passed
    verify_without_internal_error("short", text, {"answer": first_value})


def make_nested_finally(depth):
    lines = ("try: pass", "finally:")
    return (
        "".join(f"{' ' * level}{line}\n" for level in range(depth) for line in lines)
        + " " * depth
        + "f"
    )


MARKS = "a" + "\u0301\u0316" * 300_000
# A naive parser takes quadratic or exponential time on each of these.
SUPERLINEAR_INPUTS = {
    "open tags": ("math", "<answer>" * 100_000 + "\\boxed{1}</answer>"),
    "powers of a unit": ("math", ("5 " + "square " * 99 + "km").join(BOXED)),
    "accents in a fact": ("short", MARKS[:190_000]),
    "accents in a call": ("tools", MARKS.join(FRAMES["tools"][1])),
    "accents in prose": ("if", MARKS),
    "finally": ("code", make_nested_finally(40)),
}


@pytest.mark.timeout(60, method="thread")
@pytest.mark.parametrize("case", SUPERLINEAR_INPUTS)
def test_verify_terminates_on_repetitive_input(case):
    kind, response = SUPERLINEAR_INPUTS[case]
    assert not verify_without_internal_error(kind, response, ROWS[kind][-1]).passed


def measure_cpu_seconds(kind, frame, unit, size, row):
    response = frame[0] + unit * (size // len(unit)) + frame[1]
    started = time.process_time()
    parse_response(kind, response, row)
    return time.process_time() - started


@pytest.mark.slow
@pytest.mark.parametrize("kind", TOKENS)
def test_verify_time_is_linear_in_response_length(kind):
    generator, superlinear = random.Random(0), []
    units = [*TOKENS[kind], *("".join(generator.sample(TOKENS[kind], 2)) for _ in range(30))]
    for unit, frame in product(units, get_frames(kind)):
        case, row = (
            (kind, frame, unit),
            ROWS[kind][0] if kind == "if" else generator.choice(ROWS[kind]),
        )

        def is_superlinear(case=case, row=row):
            large = measure_cpu_seconds(*case, 10 * BASE_LENGTH, row)
            return large > 0.02 and large > 30 * measure_cpu_seconds(*case, BASE_LENGTH, row)

        if is_superlinear() and is_superlinear():
            superlinear.append(case)
    assert not superlinear, json.dumps(superlinear)
