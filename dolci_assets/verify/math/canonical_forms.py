"""Canonical forms of collections, arrays and equations."""

import re
from collections.abc import Sequence

from dolci_assets.verify.math.quantities import is_compound
from dolci_assets.verify.math.relations import (
    get_assigned_name,
    is_equation,
    is_name,
)
from dolci_assets.verify.math.syntax_tree import (
    Node,
    expand_signs,
    get_symbols,
    make_node,
)

COLLECTIONS = ("list", "set")
ORDERED = ("seq", "matrix")
_REGIONS = frozenset({"union", "intersection", "without", "set"})


def is_region(node: Node) -> bool:
    return node.op in _REGIONS - {"set"} or any(
        part.op == "rel" and not is_equation(part) for part in (node, *node.args)
    )


def expand_collection(node: Node) -> Node:
    """Expand ±, and convert `x = 1, 2` and `x ∈ {1, 2}` to collections."""
    if node.op == "rel" and node.text in ("∈", "=") and node.args[1].op == "set":
        return expand_collection(node.args[1])
    if node.op == "list" and node.text == "and" and len(node.args) == 2 and is_compound(*node.args):
        return Node("compound", node.args)
    if (
        node.op == "mul"
        and [child.op for child in node.args] == ["sym", "seq"]
        and node.args[0].text.isupper()
    ):
        return node.args[1]  # A named point.
    if (node.op, node.text) == ("rel", "=") and [child.op for child in node.args] == ["num", "sym"]:
        return node._replace(args=node.args[::-1])
    members = node.args if node.op in COLLECTIONS else (node,)
    expanded = tuple(value for member in members for value in _expand_member_signs(member))
    if expanded == members:
        return node
    return Node(node.op if node.op in COLLECTIONS else "list", expanded, "")


def _expand_member_signs(node: Node) -> list[Node]:
    return [node] if node.op in COLLECTIONS else expand_signs(node)


def get_variable_names(node: Node) -> list[str] | None:
    """Return the names in `x = 1, y = 2`, or None for numbered roots such as `x_1 = 1, x_2 = 2`."""
    names = [get_assigned_name(child) for child in node.args] if node.op == "list" else [None]
    texts = [name.text.lower() for name in names if name and name.op != "seq"]
    stems = {re.sub(r"_?\d+$", "", text) for text in texts}
    return texts if len(names) == len(texts) == len(set(texts)) and len(stems) > 1 else None


def flatten_cells(node: Node) -> tuple[int, list[Node]]:
    """Return the width and the cells in row order. Row and column vectors have width 1."""
    rows = node.args
    if not rows or not all(row.op == "seq" and len(row.args) == len(rows[0].args) for row in rows):
        return 1, list(rows)
    return (len(rows[0].args) if len(rows) > 1 else 1), [cell for row in rows for cell in row.args]


def distribute_factor(node: Node) -> Node:
    """Multiply a matrix's leading factor into its cells."""
    if node.op == "mul" and len(node.args) == 2 and node.args[1].op in ORDERED:
        factor, array = node.args
        inner = (make_node("mul", factor, child) for child in array.args)
        return array._replace(args=tuple(map(distribute_factor, inner)))
    return node


def get_value_sides(equation: Node) -> Sequence[Node]:
    """Return the sides that state the value, such as the last two of `x = 1/3 ≈ 0.33`."""
    first = equation.args[0]
    return equation.args[1:] if is_name(first) or get_symbols(first) else equation.args
