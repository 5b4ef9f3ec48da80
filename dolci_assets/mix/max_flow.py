"""Assignment of prompts that several quotas could use, so that all are filled if possible."""

from collections import Counter, deque
from itertools import pairwise

type QuotaSet = tuple[int, ...]
"""The indexes of the quotas that can use a prompt."""
type Edge = tuple[QuotaSet, int]


def assign_shared_prompts(demand: dict[int, int], supply: dict[QuotaSet, int]) -> Counter[Edge]:
    """Return how many prompts of each quota set go to each quota, as a maximum flow.

    Prompts that fewer quotas can use are assigned first.
    """
    remaining_supply = dict(sorted(supply.items(), key=lambda item: (len(item[0]), item[0])))
    flow: Counter[Edge] = Counter()
    for quota_index, unmet_demand in demand.items():
        while unmet_demand and (path := _find_augmenting_path(quota_index, remaining_supply, flow)):
            # Each quota on the path takes prompts from the next one, and the last takes new ones.
            reverse_edges = [(quota_set, donor) for (quota_set, _), (_, donor) in pairwise(path)]
            source_set = path[-1][0]
            amount = min(
                unmet_demand, remaining_supply[source_set], *(flow[edge] for edge in reverse_edges)
            )
            flow.update(dict.fromkeys(path, amount))
            flow.subtract(dict.fromkeys(reverse_edges, amount))
            remaining_supply[source_set] -= amount
            unmet_demand -= amount
    return +flow


def _find_augmenting_path(
    start_index: int, remaining_supply: dict[QuotaSet, int], flow: Counter[Edge]
) -> list[Edge]:
    queue: deque[tuple[int, list[Edge]]] = deque([(start_index, [])])
    visited = {start_index}
    while queue:
        quota_index, path = queue.popleft()
        for quota_set in (quota_set for quota_set in remaining_supply if quota_index in quota_set):
            if remaining_supply[quota_set]:
                return [*path, (quota_set, quota_index)]
            for donor in quota_set:
                if donor not in visited and flow[quota_set, donor]:
                    visited.add(donor)
                    queue.append((donor, [*path, (quota_set, quota_index)]))
    return []
