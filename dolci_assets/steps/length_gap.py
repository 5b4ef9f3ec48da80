from dolci_assets.steps.step import CandidateExcludedError, Step, StepContext


class LengthGapStep(Step):
    """Drops a pair whose token counts differ by more than `max_length_gap`."""

    name = "length"
    version = 1
    config_key = "max_length_gap"
    config: int

    def get_fingerprint(self) -> object:
        return [super().get_fingerprint(), self.model_client.tokenizer.get_fingerprint()]

    async def apply(self, context: StepContext) -> None:
        pair, max_gap = context.candidate, self.config
        chosen_tokens, rejected_tokens = (
            sum(
                self.model_client.tokenizer.count_tokens(text + (calls or ""))
                for _, text, calls, _ in side or []
            )
            for side in (pair.chosen, pair.rejected)
        )
        if abs(chosen_tokens - rejected_tokens) > max_gap:
            raise CandidateExcludedError(
                "length_gap", f"{chosen_tokens:,} tokens against {rejected_tokens:,}"
            )
