from collections import Counter

from dolci_assets.models.model_client import gather_all
from dolci_assets.steps.generate import GenerateStep
from dolci_assets.steps.pairing import compute_verified_margin
from dolci_assets.steps.step import StepContext, select_model
from dolci_assets.verify.dispatch import get_verifier_version


class DeltaPairStep(GenerateStep):
    """Prefers a strong model's answer to a weak model's, unless a verifier contradicts it."""

    version = 1
    enabling_key = "chosen"

    def estimate_calls(self, context: StepContext) -> Counter[str]:
        sides = self.config.chosen, self.config.rejected
        return Counter(select_model(context, side) for side in sides)

    async def apply(self, context: StepContext) -> None:
        sides = self.config.chosen, self.config.rejected
        strong_model, weak_model = (select_model(context, side) for side in sides)
        kind = await self.resolve_verifier_kind(context)
        completions = await gather_all(
            *(
                self.request_sample(context, name, context.sample_index)
                for name in (strong_model, weak_model)
            )
        )
        chosen, rejected = map(self.to_message, completions)
        margin = await compute_verified_margin(self, context, kind, chosen, rejected) if kind else 0
        context.set_responses(chosen, rejected)
        candidate, labels = (
            context.candidate,
            [self.get_model_label(name) for name in (strong_model, weak_model)],
        )
        candidate.preference_origin, candidate.rollout_model = "delta_learning", " > ".join(labels)
        # With equal verifier scores, the preference is due only to the choice of models.
        candidate.margin = margin or None
        candidate.judge_or_verifier = str(get_verifier_version(kind)) if kind and margin else None
        self.log_transformation(context, chosen=strong_model, rejected=weak_model)
