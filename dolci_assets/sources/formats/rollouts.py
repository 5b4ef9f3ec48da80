"""A model's recorded response to a prompt with an optional ground truth."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from dolci_assets.sources.candidate import Candidate, Message
from dolci_assets.sources.columns import Names
from dolci_assets.sources.formats import base
from dolci_assets.sources.formats.prompts import PromptsFormat, has_ground_truth
from dolci_assets.sources.messages import normalize_answer
from dolci_assets.sources.mojibake import has_replacement_character
from dolci_assets.sources.reasoning_fields import is_model_trace_path
from dolci_assets.sources.records import BadRecord, serialize_json
from dolci_assets.sources.signals.context import DEFAULT_SIGNALS, Signal
from dolci_assets.sources.signals.validation import is_truncation_reason
from dolci_assets.sources.value_parsers import decode_cell, parse_label
from dolci_assets.text.reasoning import strip_reasoning


class Rollout(NamedTuple):
    turn: Message
    whole: bool
    """False if it was cut off. Such a response is not wrong, and makes no pair."""
    model: str | None
    id: str | None


def parse_recorded_rollouts(candidate: Candidate) -> list[Rollout]:
    return msgspec.json.decode(candidate.rollouts or "[]", type=list[Rollout])


def count_rollouts(column: pa.ChunkedArray) -> pa.Array:
    if column.null_count == len(column):
        return pa.repeat(0, len(column))
    lists = (
        msgspec.json.decode(rollouts_json or "[]", type=list[msgspec.Raw])
        for rollouts_json in column.to_pylist()
    )
    return pa.array(map(len, lists), pa.int64())


class RolloutsFormat(PromptsFormat):
    """The responses to one prompt and ground truth form one candidate, which the mix verifies."""

    kinds = ("dpo", "sft", "rl")
    signals = DEFAULT_SIGNALS
    names: ClassVar[Names] = {
        **PromptsFormat.names,
        "response": ("response", "completion", "output", "generation", "responses", "outputs"),
        "model": ("model", "model_id", "generator"),
        "finish_reason": ("finish_reason", "finish_reasons", "stop_reason", "done_reason"),
        "reasoning": base.REASONING_NAMES,
    }

    @staticmethod
    def is_extra_path(path: str) -> bool:
        return is_model_trace_path(path)

    def apply_extras(self, fields: base.Fields, extras: Mapping[str, Any]) -> Iterable[str]:
        if isinstance(fields.get("response"), list):  # one trace cannot belong to each response
            return ()
        return base.apply_trace(fields, "reasoning", extras)

    def select_column_signals(self, fields: base.Fields) -> frozenset[Signal]:
        """With a ground truth, a verifier grades the responses, and wrong ones are needed too."""
        extra_signals = set() if has_ground_truth(fields) else {Signal.ANSWER, Signal.LABEL}
        return self.signals | extra_signals

    def group(self, fields: base.Fields) -> str | None:
        _parse_rollouts(fields)
        (prompt,) = super().candidates(fields)
        if not (prompt.answer or prompt.tests or prompt.instruction_id_list):
            return None
        return serialize_json([prompt, parse_label(fields.get("language"))])

    def combine(self, members: Sequence[base.Fields]) -> list[base.GroupedCandidate]:
        order = sorted(range(len(members)), key=lambda index: str(members[index]))
        (prompt,) = super().candidates(members[order[0]])
        rollouts = [rollout for index in order for rollout in _parse_rollouts(members[index])]
        prompt.rollouts, prompt.kinds = serialize_json(rollouts), "rl"
        prompt.models = base.list_model_names(*(rollout.model for rollout in rollouts))
        return [base.GroupedCandidate(prompt, order)]

    def candidates(self, fields: base.Fields) -> list[Candidate]:
        """Without a ground truth the responses cannot be ranked, so each is a candidate."""
        (prompt,) = super().candidates(fields)
        candidates, size = [], 0
        for rollout in _parse_rollouts(fields):
            kinds, models = (
                "sft rl" if rollout.whole else "rl",
                base.list_model_names(rollout.model),
            )
            candidates.append(replace(prompt, chosen=[rollout.turn], models=models, kinds=kinds))
            size = base.add_candidate_size(candidates[-1], size)
        return candidates


def _parse_rollouts(fields: base.Fields) -> list[Rollout]:
    base.validate_columns(fields, "response")
    value = fields["response"]
    is_several = isinstance(value, list) and value and all(isinstance(r, str) for r in value)
    responses = value if is_several else [value]
    reasons = _align_values(fields.get("finish_reason"), len(responses))
    traces = _align_values(fields.get("reasoning"), len(responses))
    model, row_id = parse_label(fields.get("model")), parse_label(fields.get("id"))
    rollouts = []
    for response, reason, trace in zip(responses, reasons, traces, strict=True):
        turn = _parse_response(fields | {"response": response, "response_reasoning": trace})
        is_complete = not (reason and is_truncation_reason(reason)) and _has_answer(turn)
        rollouts.append(Rollout(turn, is_complete, model, row_id))
    return rollouts


def _align_values(value: Any, response_count: int) -> list[Any]:
    """One value for each response, from a parallel list or a shared value."""
    values = decode_cell(value)
    is_parallel = isinstance(values, list) and len(values) == response_count
    return values if is_parallel else [value] * response_count


def _parse_response(fields: base.Fields) -> Message:
    turn = normalize_answer(base.parse_answer_turns(fields, "response")[-1])[-1]
    if turn[0] != "assistant":
        raise BadRecord("wrong_type", "'response' must end with the assistant's turn")
    turn[1].encode()  # raises for a lone surrogate here, where it affects only its own record
    return turn


def _has_answer(turn: Message) -> bool:
    answer = (strip_reasoning(turn[1]) or "").strip()
    return bool(answer or turn[2]) and not has_replacement_character(turn[1])
