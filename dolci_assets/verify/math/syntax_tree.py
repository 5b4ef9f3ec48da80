"""The syntax tree of an answer."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple


class ParseError(Exception):
    """The text is not in the parser's grammar."""


class ResourceLimitError(Exception):
    """The computation would exceed a size, time or memory limit."""


class Node(NamedTuple):
    op: str
    args: tuple[Node, ...] = ()
    text: str = ""
    """Digits, a name, a unit, brackets or relation symbols, depending on `op`."""


ARITHMETIC = frozenset({"num", "sym", "const", "add", "mul", "div", "neg", "pow", "call", "apply"})
CALCULUS = frozenset({"sum", "prod", "int", "lim"})
INFINITY = Node("const", text="inf")
REALS = Node("seq", (Node("neg", (INFINITY,)), INFINITY), "()")


def make_node(op: str, *args: Node, text: str = "") -> Node:
    return Node(op, args, text)


def make_number(digits: object) -> Node:
    return Node("num", text=str(digits))


def make_difference(left: Node, right: Node) -> Node:
    return make_node("add", left, make_node("neg", right))


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += current.args


def get_symbols(*nodes: Node) -> set[str]:
    return {
        descendant.text for node in nodes for descendant in walk(node) if descendant.op == "sym"
    }


def contains_operator(node: Node, ops: frozenset[str]) -> bool:
    return any(descendant.op in ops for descendant in walk(node))


def is_expression(node: Node) -> bool:
    return all(
        descendant.op in ARITHMETIC or descendant.op in CALCULUS for descendant in walk(node)
    )


def rename_symbols(node: Node, names: Mapping[str, str]) -> Node:
    if node.op == "sym":
        return node._replace(text=names.get(node.text, node.text))
    return node._replace(args=tuple(rename_symbols(child, names) for child in node.args))


def expand_signs(node: Node) -> list[Node]:
    """Return both values of an expression with ±, or else only `node`."""
    return (
        [_apply_sign(node, "+"), _apply_sign(node, "-")]
        if contains_operator(node, frozenset({"pm"}))
        else [node]
    )


def expand_independent_signs(node: Node) -> Node:
    """Expand `(±1, ±2)` to four points, where `expand_signs` gives two."""
    if node.op != "seq" or not 1 < sum(len(expand_signs(child)) > 1 for child in node.args) < 5:
        return node
    points = product(*map(expand_signs, node.args))
    return Node("list", tuple(node._replace(args=point) for point in points))


def _apply_sign(node: Node, sign: str) -> Node:
    args = tuple(_apply_sign(child, sign) for child in node.args)
    if node.op == "pm":
        return args[0] if node.text == sign else Node("neg", args)
    return node._replace(args=args)
