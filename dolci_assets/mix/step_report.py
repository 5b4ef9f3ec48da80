"""The stage that shows what one step did for one component."""

from collections.abc import Mapping

from dolci_assets.mix.component_groups import ComponentGroup
from dolci_assets.mix.mix_stage import MixStage
from dolci_assets.steps.step import Step
from dolci_assets.storage.context import TaskContext
from dolci_assets.storage.stage import Stage

_REPORT_QUERY = """
    WITH step_evidence AS (
        SELECT row, list(evidence) AS evidence FROM evidence WHERE step = $step GROUP BY 1),
    step_log AS (
        SELECT row, list_filter(changes, lambda entry: starts_with(entry, $step || ':')) AS log
        FROM generated)
    SELECT source_id, source_row_id, status, outcomes.reason.stage,
        format_reason(outcomes.reason) AS reason, log, evidence
    FROM outcomes LEFT JOIN step_evidence USING (row) LEFT JOIN step_log USING (row)
    WHERE group_name = $group_name
        AND (evidence IS NOT NULL OR len(log) > 0 OR outcomes.reason.stage = $step)
    ORDER BY file, record, row"""


class StepReportStage(Stage[None]):
    """The step itself runs inside the mix, which alone knows how many rows it must process."""

    version = 2
    table = "step_report"

    mix: MixStage
    component: str
    """Components that share a group share its report, under the first one's name."""
    group_name: str
    step_name: str
    step_version: int
    step_description: str
    model_labels: dict[str, str]

    @classmethod
    def from_step(cls, mix: MixStage, group: ComponentGroup, step: Step) -> StepReportStage:
        return cls(
            mix=mix,
            component=min(group.components),
            group_name=group.name,
            step_name=step.name,
            step_version=step.version,
            step_description=type(step).__doc__ or "",
            model_labels={name: step.get_model_label(name) for name in step.model_names},
        )

    @property
    def path(self) -> tuple[str, ...]:
        return "releases", self.mix.release_name, "steps", self.component, self.step_name

    @property
    def description(self) -> str:
        return self.step_description

    def summarize_metadata(self, metadata: None) -> Mapping[str, object]:
        return {"prompt_version": self.step_version, "models": self.model_labels}

    def compute(self, task: TaskContext) -> None:
        task.write_query(self.table, _REPORT_QUERY, group_name=self.group_name, step=self.step_name)
