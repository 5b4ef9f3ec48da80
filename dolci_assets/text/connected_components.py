"""Connected components, by union-find."""

import numpy as np

from dolci_assets.text.kernel import Array, kernel


def find_connected_components(ids: Array, members: Array, keys: Array) -> Array:
    """Return the lowest id in the component of each sorted id. Equal keys link `members`."""
    order = np.argsort(keys)
    nodes = np.searchsorted(ids, members)[order]
    return ids[_compute_roots(np.arange(len(ids)), nodes, keys[order])]


@kernel
def _find_root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _compute_roots(parents: Array, nodes: Array, keys: Array) -> Array:
    for index in range(1, len(keys)):
        if keys[index] == keys[index - 1]:
            left, right = _find_root(parents, nodes[index - 1]), _find_root(parents, nodes[index])
            parents[max(left, right)] = min(left, right)
    for node in range(len(parents)):
        parents[node] = _find_root(parents, node)
    return parents
