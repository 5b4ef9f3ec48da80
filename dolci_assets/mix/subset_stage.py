"""The stage that decides, for each partition, which candidates a release may use."""

from typing import NamedTuple

import pyarrow as pa

from dolci_assets.annotate.partitioned_stage import PartitionedStage
from dolci_assets.config.field_types import ReleaseKind
from dolci_assets.filters.filter_stage import FilterStage
from dolci_assets.filters.rule import Scope
from dolci_assets.mix.component_groups import ComponentGroup
from dolci_assets.mix.release_licenses import ReleaseLicenses
from dolci_assets.storage.database import SqlSession
from dolci_assets.storage.reasons import REASON_TYPE

_SUBSET_QUERY = """
    WITH filter_reasons AS (
        SELECT DISTINCT ON (uid, group_name) uid, group_name, reason
        FROM filtered JOIN (SELECT DISTINCT group_name, unnest(scopes) AS scope FROM policies)
            USING (scope)
        ORDER BY rule_index)
    SELECT partition_key, uid, group_name, source_license, if(
        accepts_any_kind OR (accepts_rollouts AND rollouts > 0)
            OR contains(coalesce(kinds, $kind), $kind),
        coalesce(violation, reason),
        make_reason('select', 'other_kind', 'it gives no row for ' || $kind)) AS reason
    FROM features JOIN policies ON features.source_id = policies.source_id
        AND coalesce(features.licenses, '') = policies.row_licenses
    LEFT JOIN filter_reasons USING (uid, group_name)"""
_POLICY_SCHEMA = pa.schema(
    dict.fromkeys(["group_name", "source_id", "row_licenses", "source_license"], pa.string())
    | dict.fromkeys(["accepts_any_kind", "accepts_rollouts"], pa.bool_())
    | {"scopes": pa.list_(pa.string()), "violation": REASON_TYPE}
)


class _GroupCriteria(NamedTuple):
    group_name: str
    scopes: list[Scope]
    accepts_any_kind: bool
    accepts_rollouts: bool


class SubsetCriteria:
    """Which candidates each component group accepts. Quotas and weights are no part of it."""

    def __init__(self, groups: list[ComponentGroup], licenses: ReleaseLicenses) -> None:
        self._licenses = licenses
        self._criteria = [
            (
                group,
                _GroupCriteria(
                    group.name, group.list_scopes(), group.generates, group.has_rollouts
                ),
            )
            for group in groups
        ]

    def get_fingerprint(self) -> object:
        return [self._licenses, [criteria for _, criteria in self._criteria]]

    def build_policies(self, source_id: str, row_licenses: str) -> list[dict[str, object]]:
        """Return a row of the table `policies` for each group that uses the source."""
        return [
            criteria._asdict()
            | {"source_id": source_id, "row_licenses": row_licenses, "source_license": license}
            | {"violation": self._licenses.find_violation(group, source_id, license)}
            for group, criteria in self._criteria
            if source_id in group.source_ids
            for license in [self._licenses.get_license(group, source_id, row_licenses)]
        ]


class SubsetStage(PartitionedStage):
    """The release's candidates, with any licence, decision or filter that excludes one."""

    version = 3
    table = "subset"

    release_name: str
    filters: FilterStage
    kind: ReleaseKind
    criteria: SubsetCriteria

    @property
    def path(self) -> tuple[str, ...]:
        return "releases", self.release_name, "subset"

    def compute_partitions(self, sql: SqlSession) -> dict[str, pa.Table]:
        licenses = sql.fetch_rows("SELECT DISTINCT source_id, coalesce(licenses, '') FROM features")
        policies = [policy for pair in licenses for policy in self.criteria.build_policies(*pair)]
        sql.register("policies", pa.Table.from_pylist(policies, _POLICY_SCHEMA))
        return {"subset": sql.fetch_table(_SUBSET_QUERY, kind=self.kind)}
