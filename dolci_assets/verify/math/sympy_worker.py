"""Reads two trees as JSON and prints whether SymPy finds them equal.

The arguments are the CPU limit in seconds, counted after imports, and the memory limit in bytes.
Expressions are built from constructors and integers, so SymPy never parses any text.
"""

import json
import math
import resource
import sys
import time
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sympy

_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "i": sympy.I, "inf": sympy.oo}
_FUNCTIONS = {
    "abs": sympy.Abs,
    "ceil": sympy.ceiling,
    "fac2": sympy.factorial2,
    "lg": lambda value: sympy.log(value, 10),
    "max": sympy.Max,
    "min": sympy.Min,
    "mod": sympy.Mod,
}
_OPERATIONS = {
    "add": sympy.Add,
    "mul": sympy.Mul,
    "pow": sympy.Pow,
    "div": lambda top, bottom: top / bottom,
    "neg": lambda value: -value,
    "sum": lambda body, *over: sympy.summation(body, over),
    "prod": lambda body, *over: sympy.product(body, over),
    "int": lambda body, *over: sympy.integrate(body, over),
    "lim": sympy.limit,
}


def _build_expression(tree: Sequence[Any], bound: frozenset[str] = frozenset()) -> Any:
    op, children, text = tree
    if op in ("sum", "prod", "int", "lim"):
        bound |= {children[1][2]}
    if op == "num":
        return sympy.Rational(*Fraction(text).as_integer_ratio())
    if op == "sym" or (op == "const" and text in bound):
        counts = text[0] in "nmkN" and text not in bound
        return sympy.Symbol(text, integer=True, positive=True) if counts else sympy.Symbol(text)
    if op == "const":
        return _CONSTANTS[text]
    args = [_build_expression(child, bound) for child in children]
    if op == "call":
        return (_FUNCTIONS.get(text) or getattr(sympy, text))(*args)
    return sympy.Function(text)(*args) if op == "apply" else _OPERATIONS[op](*args)


def compare_trees(expected_tree: Sequence[Any], actual_tree: Sequence[Any]) -> bool | None:
    expected, actual = _build_expression(expected_tree), _build_expression(actual_tree)
    difference = sympy.simplify(expected - actual)
    if expected == actual or difference.is_zero:
        return True
    rational = difference.is_rational_function() and difference.free_symbols
    return False if rational or (difference.is_number and difference.is_zero is False) else None


if __name__ == "__main__":
    cpu_seconds, memory_bytes = map(int, sys.argv[1:])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    seconds = math.ceil(time.process_time()) + cpu_seconds
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    print(compare_trees(*json.load(sys.stdin)))
