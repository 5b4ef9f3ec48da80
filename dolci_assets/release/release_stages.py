"""The stages of one release."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dolci_assets.gates import GATES
from dolci_assets.gates.dependencies import GateDependencies
from dolci_assets.gates.gate_stage import GateResult, GateStage
from dolci_assets.gates.inspection_stage import InspectionStage
from dolci_assets.mix.mix_stage import MixStage
from dolci_assets.mix.step_report import StepReportStage
from dolci_assets.mix.subset_stage import SubsetStage
from dolci_assets.release.draft_stage import DraftStage
from dolci_assets.release.statistics_stage import StatisticsStage
from dolci_assets.storage.context import OutputReader
from dolci_assets.storage.ledger import LedgerStage
from dolci_assets.storage.stage import Stage, list_with_ancestors


@dataclass(frozen=True, kw_only=True)
class ReleaseStages:
    name: str
    subset: SubsetStage
    mix: MixStage
    step_reports: list[StepReportStage]
    ledger: LedgerStage
    draft: DraftStage
    inspection: InspectionStage
    statistics: StatisticsStage
    gates: list[GateStage]
    """Only the gates that apply to the release."""
    dependencies: GateDependencies

    @property
    def draft_stages(self) -> list[Stage[Any]]:
        """The stages between the subset and the gates, in topological order."""
        mixing_stages: list[Stage[Any]] = [self.mix.pool, self.mix, *self.step_reports, self.ledger]
        return [*mixing_stages, self.draft, self.inspection, self.statistics]

    @cached_property
    def stages(self) -> list[Stage[Any]]:
        """Every stage that the release needs, including shared ones, in topological order."""
        return list_with_ancestors([*self.draft_stages, *self.gates])

    def get_gate_results(self, outputs: OutputReader) -> list[GateResult]:
        """Return the result of every registered gate. One that does not apply is skipped."""
        results = {stage.gate: stage.get_result(outputs.get_output(stage)) for stage in self.gates}
        return [results.get(gate) or GateResult(gate) for gate in GATES]

    def list_blocking_gates(self, outputs: OutputReader) -> list[str]:
        results = self.get_gate_results(outputs)
        return [result.gate.name for result in results if result.status == "blocked"]
