"""Comparison of sets of real numbers written as intervals, inequalities or unions."""

from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from math import inf
from operator import eq, ge, gt, le, lt, ne

from dolci_assets.verify.math.expressions import evaluate_real
from dolci_assets.verify.math.syntax_tree import INFINITY, Node, make_node

Bound = Fraction | float
Predicate = Callable[[Bound], bool]
_COMPARISONS = {"<": lt, "≤": le, ">": gt, "≥": ge, "≠": ne, "=": eq}


class _NotRegionError(Exception):
    pass


def compare_regions(expected: Node, actual: Node) -> bool | None:
    """Return None unless both are regions of one variable with constant endpoints."""
    builder = _RegionBuilder()
    try:
        first, second = builder.build_predicate(expected), builder.build_predicate(actual)
    except _NotRegionError:
        return None
    if len(builder.variables) > 1 and len(builder.variables - {"x"}) > 1:
        return None
    endpoints = sorted(builder.endpoints or {Fraction(0)})
    probes = [
        endpoints[0] - 1,
        *endpoints,
        *((low + high) / 2 for low, high in pairwise(endpoints)),
        endpoints[-1] + 1,
    ]
    inside = [first(probe) for probe in probes]
    if not any(inside) and expected != Node("set"):
        return None
    if inside != [second(probe) for probe in probes]:
        return False
    return None if len(builder.variables) > 1 else True


class _RegionBuilder:
    def __init__(self) -> None:
        self.endpoints: set[Fraction] = set()
        self.variables: set[str] = set()

    def add_endpoint(self, node: Node) -> Bound:
        if node in (INFINITY, make_node("neg", INFINITY)):
            return inf if node == INFINITY else -inf
        value = evaluate_real(node.args[0] if node.op == "unit" else node, {})
        if value is None:
            raise _NotRegionError
        # One irrational number, reached in two ways, may differ in its last digits.
        value = next(
            (end for end in self.endpoints if abs(end - value) <= abs(end) / 10**35), value
        )
        self.endpoints.add(value)
        return value

    def build_predicate(self, node: Node) -> Predicate:
        match node.op:
            case "seq" if len(node.args) == 2:
                low, high = map(self.add_endpoint, node.args)
                above, below = (le if bracket in "[]" else lt for bracket in node.text)
                if low >= high:
                    raise _NotRegionError
                return lambda value: above(low, value) and below(value, high)
            case "set":
                members = [self.add_endpoint(child) for child in node.args]
                return lambda value: value in members
            case "rel":
                return self.build_relation_predicate(node)
            case "union" | "intersection" | "without" | "list":
                return self.build_combined_predicate(node)
            case "add" if len(node.args) == 2 and node.args[1].op == "neg":
                return self.build_combined_predicate(
                    make_node("without", node.args[0], *node.args[1].args)
                )
        raise _NotRegionError

    def build_relation_predicate(self, node: Node) -> Predicate:
        names = [child for child in node.args if child.op in ("sym", "apply")]
        if len(names) != 1:
            raise _NotRegionError
        self.variables.add(names[0].text)
        if node.text == "∈" or (node.text == "=" and node.args[1].op in ("seq", "set", "union")):
            return self.build_predicate(node.args[1])
        if not set(node.text) <= _COMPARISONS.keys():
            raise _NotRegionError
        sides = [None if child in names else self.add_endpoint(child) for child in node.args]
        return lambda value: all(
            _COMPARISONS[sign](*(value if side is None else side for side in pair))
            for sign, pair in zip(node.text, pairwise(sides), strict=True)
        )

    def build_combined_predicate(self, node: Node) -> Predicate:
        predicates = [self.build_predicate(child) for child in node.args]
        if node.op == "without":
            return lambda value: predicates[0](value) and not predicates[1](value)
        is_intersection = node.op == "intersection"
        if (
            node.op == "list"
            and node.text != "or"
            and all(child.op == "rel" for child in node.args)
        ):
            # `x < 1, x > 2` is a union if no value satisfies both conditions.
            probes = [end + step for end in self.endpoints for step in (Fraction(1, 10**9), 0)]
            probes += [min(self.endpoints, default=Fraction(0)) - 1]
            is_intersection = any(
                all(predicate(probe) for predicate in predicates) for probe in probes
            )
        return lambda value: (all if is_intersection else any)(
            predicate(value) for predicate in predicates
        )
