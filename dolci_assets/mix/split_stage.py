"""The stage that gives each prompt its split group, and each group its split."""

from dolci_assets.dedupe.cluster_stage import SPLIT_GROUP_LEVEL, ClusterStage, find_clusters
from dolci_assets.mix.quotas import TRAIN, VALIDATION
from dolci_assets.mix.split_assignments import SplitAssignmentFile
from dolci_assets.storage.context import TaskContext
from dolci_assets.storage.database import SqlSession
from dolci_assets.storage.stage import Stage

# If a connected component spans two splits, its new prompts are excluded first. If its recorded
# prompts still do, those outside the training split are, so that validation stays clean.
_CONFLICT_CONDITIONS = ("recorded_group IS NULL", f"split IS DISTINCT FROM '{TRAIN}'")
_EXCLUDE_CONFLICTS = """
    INSERT INTO conflicts SELECT prompt_id FROM components
    QUALIFY count(DISTINCT split) OVER (PARTITION BY component_id) > 1 AND {condition}"""
_ASSIGN_GROUPS = """
    CREATE TEMP TABLE assigned AS
    SELECT prompt_id, recorded_group,
        coalesce(min(recorded_group) OVER (PARTITION BY component_id), component_id) AS split_group
    FROM components"""
_HAS_CHANGED = "SELECT EXISTS (FROM assigned WHERE recorded_group IS DISTINCT FROM split_group)"
_MERGE_ASSIGNMENTS = """
    SELECT prompt_id, coalesce(assigned.split_group, recorded.split_group) AS split_group
    FROM assigned FULL JOIN recorded USING (prompt_id) ORDER BY prompt_id"""


def build_split_expression(group_id: str, validation_fraction: float) -> str:
    """Return SQL for the split of a group's hex id. The project's seed does not affect it."""
    is_validation = f"seeded_hash('split', {group_id}) / 2 ** 64 < {validation_fraction!r}"
    return f"if({is_validation}, '{VALIDATION}', '{TRAIN}')"


class SplitStage(Stage[None]):
    """A split for each group of duplicates, translations and variants of one problem."""

    version = 1
    path = ("splits",)
    table = "splits"

    clusters: ClusterStage
    validation_fraction: float
    assignment_file: SplitAssignmentFile

    def compute(self, task: TaskContext) -> None:
        sql = task.sql
        split = build_split_expression("hex_id(split_group)", self.validation_fraction)
        sql.register("recorded", self.assignment_file.read())
        sql.execute("CREATE TEMP TABLE conflicts (prompt_id UBIGINT)")
        _find_components(sql, split)
        for condition in _CONFLICT_CONDITIONS if self.validation_fraction else ():
            if sql.fetch_value(_EXCLUDE_CONFLICTS.format(condition=condition)):
                _find_components(sql, split)
        sql.execute(_ASSIGN_GROUPS)
        if sql.fetch_value(_HAS_CHANGED) or not self.assignment_file.path.exists():
            self.assignment_file.write(sql.fetch_table(_MERGE_ASSIGNMENTS))
        task.write_query("splits", f"SELECT prompt_id, split_group, {split} AS split FROM assigned")


def _find_components(sql: SqlSession, split_expression: str) -> None:
    """Create the table `components`, of the prompts that are not in `conflicts`."""
    prompts = sql.fetch_table(
        "SELECT prompt_id FROM clusters ANTI JOIN conflicts USING (prompt_id) ORDER BY 1"
    )
    links = sql.fetch_table("FROM links ANTI JOIN conflicts USING (prompt_id)")
    component_ids = find_clusters(prompts["prompt_id"].to_numpy(), links, SPLIT_GROUP_LEVEL)
    sql.register("linked", prompts.append_column("component_id", [component_ids]))
    sql.execute(f"""
        CREATE OR REPLACE TEMP TABLE components AS
        SELECT prompt_id, component_id, split_group AS recorded_group,
            if(split_group IS NULL, NULL, {split_expression}) AS split
        FROM linked LEFT JOIN recorded USING (prompt_id)""")
