"""High-precision evaluation with mpmath, for expressions that are not rational."""

import os
import threading
from fractions import Fraction
from typing import Any

import mpmath

from dolci_assets.verify.math.budget import spend
from dolci_assets.verify.math.exact import NotRationalError, Point, UndefinedError, evaluate_exact
from dolci_assets.verify.math.syntax_tree import Node, ResourceLimitError

BITS = 160
MAX_SPREAD = 1500
"""The maximum absolute binary exponent of any intermediate value."""

_mp = mpmath.MPContext()
# Neither a context's precision nor mpmath's cache of constants may be shared by two threads.
_LOCK = threading.Lock()
os.register_at_fork(
    before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
)
_CONSTANTS = {"pi": _mp.pi, "e": _mp.e, "i": _mp.j}
_STEP_FUNCTIONS = ("floor", "ceil")
_FAST_GROWING = ("exp", "sinh", "cosh", "factorial", "fac2", "binomial")


def is_zero(node: Node, point: Point, *, real: bool) -> bool:
    """Return whether the value is zero.

    Rounding error shrinks with precision, and a nonzero value does not.
    """
    with _LOCK:
        evaluator = _Evaluator(point, BITS, real)
        first = evaluator.evaluate(node)
        if first and _mp.mag(first) > evaluator.max_magnitude - BITS // 2:
            return False
        bits = BITS + 2 * evaluator.spread
        coarse, fine = (
            _Evaluator(point, precision, real).evaluate(node) for precision in (bits, bits + BITS)
        )
        return not fine or abs(fine - coarse) > abs(fine) / 1000


def evaluate_approximate(node: Node, point: Point) -> Fraction:
    """Return the real value to about 40 digits."""
    with _LOCK:
        value = _Evaluator(point, BITS, real=True).evaluate(node)
        return Fraction(_mp.nstr(value, 40))


class _Evaluator:
    def __init__(self, point: Point, bits: int, real: bool) -> None:
        self.point, self.real = point, real
        self.max_magnitude, self.spread = 0, 0
        _mp.prec = bits

    def evaluate(self, node: Node) -> Any:
        spend(1 + _mp.prec // 100 * (4 if node.op in ("call", "pow") else 0))
        try:
            value = self._evaluate_node(node)
        except (ArithmeticError, ValueError, TypeError, NotImplementedError) as error:
            raise UndefinedError from error
        if not _mp.isfinite(value) or (self.real and value.imag):
            raise UndefinedError
        if value:
            size = _mp.mag(value)
            self.max_magnitude = max(self.max_magnitude, size)
            # Flush the rounding error of a sum or function to zero, because a root would amplify
            # it.
            if node.op in ("add", "call") and self._is_noise(size):
                return _mp.zero
            self.spread = max(self.spread, abs(size))
        if self.spread > MAX_SPREAD:
            raise ResourceLimitError
        return value.real if self.real else value

    def _is_noise(self, size: int) -> bool:
        return (
            abs(size + _mp.prec - self.max_magnitude) < 40 + self.max_magnitude and size < 40 - BITS
        )

    def _evaluate_node(self, node: Node) -> Any:
        if node.op in ("num", "sym"):
            fraction = evaluate_exact(node, self.point)
            self.spread = max(self.spread, fraction.denominator.bit_length())
            return _mp.mpf(fraction.numerator) / fraction.denominator
        if node.op == "const" and node.text in _CONSTANTS:
            return +_CONSTANTS[node.text]
        args = [self.evaluate(child) for child in node.args]
        match node.op:
            case "add":
                return _mp.fsum(args)
            case "mul":
                return _mp.fprod(args)
            case "div":
                return args[0] / args[1]
            case "neg":
                return -args[0]
            case "pow":
                return _compute_power(*args)
            case "call":
                return _call_function(node.text, args)
            case "apply":
                return _evaluate_unknown_function(node.text, args)
        raise NotRationalError


def _compute_power(base: Any, exponent: Any) -> Any:
    if base and abs(exponent * _mp.ln(base)) > MAX_SPREAD:
        raise ResourceLimitError
    if not base.imag and not exponent.imag and base.real < 0:
        # An odd root of a negative number is real.
        for degree in (1, 3, 5, 7, 9):
            if _mp.almosteq(nearest_integer := _mp.nint(exponent * degree), exponent * degree):
                return (-1) ** (int(nearest_integer.real) % 2) * (-base) ** exponent
    return base**exponent


def _call_function(name: str, args: list[Any]) -> Any:
    growth = max(abs(argument if name in _FAST_GROWING else argument.imag) for argument in args)
    if growth > MAX_SPREAD and name not in ("root", "abs", "ln"):
        raise ResourceLimitError
    match name:
        case "root":
            return _mp.sqrt(args[0]) if args[1] == 2 else _compute_power(args[0], 1 / args[1])
        case "abs":
            return abs(*args)
        case "lg":
            return _mp.log10(*args)
        case "min" | "max":
            return (min if name == "min" else max)(args)
        case "mod":
            return _mp.fmod(*args)
        case "gcd" | "lcm":
            raise UndefinedError
    if name in _STEP_FUNCTIONS and _mp.almosteq(
        nearest_integer := _mp.nint(args[0]), args[0], 2.0 ** (20 - BITS)
    ):
        return nearest_integer
    return getattr(_mp, name)(*args)


def _evaluate_unknown_function(name: str, args: list[Any]) -> Any:
    """Substitute for `f` an asymmetric function, so that different expressions get different
    values.
    """
    seed = sum(name.encode())
    mixed = _mp.fsum(argument / (index + 2) for index, argument in enumerate(args))
    return _mp.atan(mixed + _mp.mpf(seed) / 97) + mixed**2 / seed + 2
