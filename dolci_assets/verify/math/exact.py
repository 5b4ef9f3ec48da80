"""Exact rational evaluation. It decides most rows without importing mpmath or SymPy."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction

from dolci_assets.verify.math.budget import spend
from dolci_assets.verify.math.syntax_tree import Node, ResourceLimitError

MAX_BITS = 100_000
MAX_FACTORIAL = 5000
Point = Mapping[str, Fraction]


class NotRationalError(Exception):
    pass


class UndefinedError(Exception):
    """The expression has no value at this point."""


def evaluate_exact(node: Node, point: Point) -> Fraction:
    if node.op == "num":
        return _parse_decimal(node.text)
    if node.op == "sym" and node.text in point:
        return point[node.text]
    if not (operation := _OPERATIONS.get(node.text if node.op == "call" else node.op)):
        raise NotRationalError
    try:
        return _validate_size(
            Fraction(operation(*(evaluate_exact(child, point) for child in node.args)))
        )
    except (ZeroDivisionError, TypeError) as error:
        raise UndefinedError from error


def try_evaluate_exact(node: Node) -> Fraction | None:
    try:
        return evaluate_exact(node, {})
    except NotRationalError, UndefinedError, ResourceLimitError:
        return None


def _parse_decimal(digits: str) -> Fraction:
    if digits.isdigit():
        return Fraction(int(digits))
    if abs(int(digits.lower().partition("e")[2] or 0)) > MAX_BITS // 4:
        raise ResourceLimitError
    try:
        return Fraction(digits)
    except ValueError as error:
        raise UndefinedError from error


def _count_bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _validate_size(value: Fraction) -> Fraction:
    if (bits := _count_bits(value)) > MAX_BITS:
        raise ResourceLimitError
    spend(1 + bits // 200)
    return value


def _make_reducer(step: Callable[[Fraction, Fraction], Fraction]) -> Callable[..., Fraction]:
    def fold(total: Fraction, *others: Fraction) -> Fraction:
        for other in others:
            total = _validate_size(step(total, other))
        return total

    return fold


def _require_integer(value: Fraction) -> int:
    if value.denominator != 1:
        raise NotRationalError
    return value.numerator


def _validate_factorial_argument(value: Fraction) -> int:
    if _require_integer(value) < 0:
        raise UndefinedError
    if value > MAX_FACTORIAL:
        raise ResourceLimitError
    return value.numerator


def _compute_power(base: Fraction, exponent: Fraction) -> Fraction:
    if (_count_bits(base) - 1) * abs(_require_integer(exponent)) > MAX_BITS:
        raise ResourceLimitError
    return base**exponent.numerator


def _compute_binomial(top: Fraction, bottom: Fraction) -> int:
    if _require_integer(top) < 0 or _require_integer(bottom) < 0:
        raise UndefinedError
    if min(bottom, top - bottom) * _count_bits(top) > MAX_BITS:
        raise ResourceLimitError
    return math.comb(top.numerator, bottom.numerator)


_OPERATIONS: dict[str, Callable[..., Fraction | int]] = {
    "add": _make_reducer(Fraction.__add__),
    "mul": _make_reducer(Fraction.__mul__),
    "div": Fraction.__truediv__,
    "neg": Fraction.__neg__,
    "mod": Fraction.__mod__,
    "pow": _compute_power,
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
    "gcd": lambda *values: math.gcd(*map(_require_integer, values)),
    "lcm": _make_reducer(
        lambda left, right: Fraction(math.lcm(_require_integer(left), _require_integer(right)))
    ),
    "factorial": lambda value: math.factorial(_validate_factorial_argument(value)),
    "fac2": lambda value: math.prod(range(_validate_factorial_argument(value), 0, -2)),
    "binomial": _compute_binomial,
}
