"""Steps that build rows from the responses in a `rollouts` source."""

from dolci_assets.config.field_types import ReleaseKind
from dolci_assets.config.release import ComponentConfig
from dolci_assets.config.verifiers import VerifierKind
from dolci_assets.sources.formats.rollouts import Rollout, parse_recorded_rollouts
from dolci_assets.steps.pairing import (
    Response,
    deduplicate_responses,
    partition_by_verdict,
    set_verified_pair,
    validate_both_outcomes,
)
from dolci_assets.steps.step import CandidateExcludedError, Step, StepContext
from dolci_assets.verify.dispatch import get_verifier_version


class RecordedPairStep(Step):
    """Pairs a recorded rollout that passes its verifier with one that fails."""

    name = "verify"
    version = 1

    @classmethod
    def is_enabled(
        cls, component: ComponentConfig, release_kind: ReleaseKind, *, has_rollouts: bool
    ) -> bool:
        return has_rollouts and release_kind == "dpo" and not component.generate

    async def apply(self, context: StepContext) -> None:
        if not (rollouts := parse_recorded_rollouts(context.candidate)):
            return
        kind, passed, failed = await _verify_rollouts(self, context, rollouts)
        validate_both_outcomes(passed, failed, len(rollouts))
        if context.sample_index >= max(len(passed), len(failed)):
            raise CandidateExcludedError("no_more_pairs", "each response is in a pair already")
        sides = [responses[context.sample_index % len(responses)] for responses in (passed, failed)]
        set_verified_pair(context, kind, *sides)
        chosen, rejected = (rollouts[int(side.origin)] for side in sides)
        same_model = chosen.model == rejected.model
        context.candidate.preference_origin = "on_policy" if same_model else "verified"
        _record_provenance(self, context, kind, chosen=chosen, rejected=rejected)


class RecordedAnswerStep(Step):
    """Selects a recorded rollout that passes its verifier."""

    name = "verify"
    version = 1

    @classmethod
    def is_enabled(
        cls, component: ComponentConfig, release_kind: ReleaseKind, *, has_rollouts: bool
    ) -> bool:
        return has_rollouts and release_kind == "sft" and not component.generate

    async def apply(self, context: StepContext) -> None:
        if not (rollouts := parse_recorded_rollouts(context.candidate)):
            return
        kind, passed, _ = await _verify_rollouts(self, context, rollouts)
        if context.sample_index >= len(passed):
            raise CandidateExcludedError(
                "wrong_answer", f"{len(passed)} of {len(rollouts)} responses passed"
            )
        context.set_responses(passed[context.sample_index].message)
        _record_provenance(
            self, context, kind, answer=rollouts[int(passed[context.sample_index].origin)]
        )


async def _verify_rollouts(
    step: Step, context: StepContext, rollouts: list[Rollout]
) -> tuple[VerifierKind, list[Response], list[Response]]:
    if not (kind := await step.resolve_verifier_kind(context)):
        raise CandidateExcludedError("no_key", "no verifier can check an answer against this key")
    complete = [
        Response(rollout.turn, str(index))
        for index, rollout in enumerate(rollouts)
        if rollout.whole
    ]
    return kind, *await partition_by_verdict(step, context, kind, deduplicate_responses(complete))


def _record_provenance(
    step: Step, context: StepContext, kind: VerifierKind, **rollouts_by_role: Rollout
) -> None:
    model_names = list(
        dict.fromkeys(rollout.model for rollout in rollouts_by_role.values() if rollout.model)
    )
    context.candidate.rollout_model = " > ".join(model_names) or None
    details = [f"{role}={rollout.id}" for role, rollout in rollouts_by_role.items() if rollout.id]
    details += [f"model={name}" for name in model_names]
    step.log_transformation(context, " ".join([f"verified={get_verifier_version(kind)}", *details]))
