"""Responses with scores. The best and the worst response to one prompt make a pair."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from math import fsum
from typing import Any, ClassVar, NamedTuple

from dolci_assets.config.labels import normalize_language
from dolci_assets.sources.candidate import Candidate, Message
from dolci_assets.sources.columns import Names
from dolci_assets.sources.formats import base
from dolci_assets.sources.labels.inference import SIGNED_SCALE_LIMIT
from dolci_assets.sources.labels.pair_evidence import is_reversal_path, validate_side_order
from dolci_assets.sources.labels.verdicts import (
    UnknownLabelError,
    Verdict,
    normalize_label,
    parse_verdict,
)
from dolci_assets.sources.messages import MESSAGES_AS_TEXT, parse_turns
from dolci_assets.sources.records import BadRecord, Unusable, serialize_json
from dolci_assets.sources.value_parsers import parse_label, parse_score, parse_structure, parse_text

# HelpSteer also rates complexity and verbosity, which describe a response and are not its quality.
_QUALITIES = ("helpfulness", "correctness", "coherence")
_ASPECTS = ("helpfulness", "honesty", "instruction_following", "truthfulness")
# HelpSteer's scale is 0 to 4, and other datasets use its column names for 1 to 5.
_HELPSTEER_SCALE, _ULTRAFEEDBACK_SCALE = range(6), range(1, 6)
# On those scales, a smaller difference between means is within the raters' noise.
_MIN_ASPECT_MARGIN = 0.5
# These strings are part of `transformation_log`, and so of the row id.
_BY_SCORE, _BY_RANK, _BY_ASPECT_MEAN = "score", "rank", "the mean of its aspect ratings"
MAX_RESPONSES = 1000


class _RatedResponse(NamedTuple):
    text: str
    method: str
    scores: tuple[float | None, ...]
    """The primary score, then secondary ratings that must not outweigh it. Higher is better."""
    model: str | None = None
    turns: list[Message] | None = None
    """Set if the response is a list of messages. `text` is then their JSON."""
    rank: float | None = None
    """Set if the response has a rank as well as a score."""

    def to_turns(self) -> list[Message]:
        return self.turns or parse_turns(self.text, "assistant", "response")


class RatingsFormat(base.Format):
    kinds = ("dpo", "rl")
    names: ClassVar[Names] = {
        **base.PROMPT_NAMES,
        "response": ("response", "completion", "output"),
        **{quality: (quality,) for quality in (*_QUALITIES, *_ASPECTS, "complexity", "verbosity")},
        "score": ("score", "rating", "reward"),
        "response_reasoning": ("reasoning_content", "thinking", "reasoning_trace"),
        "rank": ("rank",),
        "model": ("model",),
        "completions": ("completions",),
        "responses": ("responses", "generations"),
        "scores": ("scores", "ratings", "rewards"),
        "ranks": ("ranks",),
        "models": ("models", "generation_models"),
        "response_1": ("response_1", "response1"),
        "response_2": ("response_2", "response2"),
        "preference": ("preference", "overall_preference", "preference_strength"),
    }

    is_extra_path = staticmethod(is_reversal_path)

    def apply_extras(self, fields: base.Fields, extras: Mapping[str, Any]) -> Iterable[str]:
        if "response_1" in fields:
            validate_side_order(extras)
        return ()

    def get_protected_turns(self, fields: base.Fields) -> list[Message]:
        return _parse_prompt(fields)

    def group(self, fields: base.Fields) -> str | None:
        if "completions" in fields or "response_1" in fields or _has_response_list(fields):
            return None
        _parse_rated_row(fields)
        language = normalize_language(parse_label(fields.get("language")) or "")
        return serialize_json([_parse_prompt(fields), base.extract_tools(fields), language])

    def combine(self, members: Sequence[base.Fields]) -> list[base.GroupedCandidate]:
        responses = list(map(_parse_rated_row, members))
        candidate = _build_pair(members[0], responses)
        member_indexes = sorted(
            range(len(members)),
            key=lambda index: (
                responses[index].to_turns() != candidate.chosen,
                str(members[index]),
            ),
        )
        return [base.GroupedCandidate(candidate, member_indexes)]

    def candidates(self, fields: base.Fields) -> list[Candidate]:
        if "completions" in fields:
            return [_build_pair(fields, _parse_completions(fields))]
        if "response_1" in fields:
            return [_build_compared_pair(fields)]
        return [_build_pair(fields, _parse_parallel_lists(fields))]


def has_ranked_completions(fields: base.Fields) -> bool:
    """Whether the record has NeMo RL's layout for preference data."""
    match parse_structure(fields.get("completions"), "completions"):
        case [{"rank": _, "completion": _}, *_]:
            return True
    return False


def _has_response_list(fields: base.Fields) -> bool:
    has_rated_response = "response" in fields and fields.keys().isdisjoint(("scores", "ranks"))
    return bool(fields.get("responses")) and not has_rated_response


def _parse_prompt(fields: base.Fields) -> list[Message]:
    return base.add_context_columns(fields, base.parse_context_turns(fields))


def _parse_scaled_score(value: Any, column: str, scale: range) -> float | None:
    score = parse_score(value, column)
    if score is not None and not scale[0] <= score <= scale[-1]:
        raise BadRecord(
            "invalid_score",
            f"'{column}' is {score:g}, not {scale[0]} to {scale[-1]}; for another scale, set "
            "`columns: {score: NAME}`",
        )
    return score


def _parse_rated_row(fields: base.Fields) -> _RatedResponse:
    base.validate_columns(fields, "response")
    response = _parse_rated_response(fields)
    if response.scores[0] is None:
        raise BadRecord("invalid_score", "the response has no score; rate it or remove the row")
    return response


def _parse_rated_response(fields: base.Fields) -> _RatedResponse:
    if "score" in fields:
        response = _build_response(fields, _BY_SCORE, [parse_score(fields["score"], "score")])
        rank = normalize_label(fields["rank"]) if "rank" in fields else None
        return response._replace(rank=rank) if isinstance(rank, float) and rank >= 0 else response
    if any(aspect in fields for aspect in _ASPECTS[1:]):
        return _rate_by_aspects(fields, {aspect: fields.get(aspect) for aspect in _ASPECTS})
    if "helpfulness" in fields:
        scores = [
            _parse_scaled_score(fields.get(quality), quality, _HELPSTEER_SCALE)
            for quality in _QUALITIES
        ]
        return _build_response(fields, "helpfulness", scores)
    if "rank" in fields:
        rank = parse_score(fields["rank"], "rank")
        # A negative rank is a code for an unranked response, and must not sort first.
        return _build_response(fields, _BY_RANK, [None if rank is None or rank < 0 else -rank])
    raise base.build_missing_column_error("score")


def _parse_list(fields: base.Fields, column: str) -> list[Any]:
    values = parse_structure(fields[column], column) or []
    if not isinstance(values, list):
        raise BadRecord("wrong_type", f"'{column}' must be a list")
    return values


def _parse_parallel_lists(fields: base.Fields) -> list[_RatedResponse]:
    """Parse a list of responses and a list of their scores or ranks, as distilabel writes."""
    rating_column = "ranks" if "ranks" in fields and "scores" not in fields else "scores"
    base.validate_columns(fields, rating_column, "responses")
    responses = _parse_list(fields, "responses")
    ratings = _parse_list(fields, rating_column) or [None] * len(responses)
    if len(ratings) != len(responses):
        raise BadRecord(
            "invalid_score",
            f"{len(responses)} responses but {len(ratings)} {rating_column}; give one for each",
        )
    models = base.parse_text_list(fields.get("models")) or []
    if len(models) != len(responses):
        models = [None] * len(responses)
    rating_key = rating_column.removesuffix("s")
    return [
        _parse_rated_response({"response": response, rating_key: rating, "model": model})
        for response, rating, model in zip(responses, ratings, models, strict=True)
    ]


def _parse_completions(fields: base.Fields) -> list[_RatedResponse]:
    completions = _parse_list(fields, "completions")
    if not all(isinstance(completion, dict) for completion in completions):
        raise BadRecord("wrong_type", "'completions' must be a list of objects")
    return list(map(_parse_completion, completions))


def _parse_completion(completion: dict[str, Any]) -> _RatedResponse:
    """Parse an element of `completions`: NeMo RL's has a rank, and UltraFeedback's annotations.

    UltraFeedback's `overall_score` is not used: some of its 10s were meant as 1s.
    """
    annotations = completion.get("annotations")
    if not isinstance(annotations, dict) and "rank" in completion:
        response = completion.get("completion") or completion.get("response")
        return _parse_rated_response(
            {"response": response, "rank": completion["rank"], "model": completion.get("model")}
        )
    ratings = {}
    for aspect in _ASPECTS if isinstance(annotations, dict) else ():
        match completion["annotations"].get(aspect):
            case {"Rating": rating} | [{"Rating": rating}, *_]:
                ratings[aspect] = rating
    return _rate_by_aspects(completion, ratings)


def _rate_by_aspects(fields: base.Fields, ratings: dict[str, Any]) -> _RatedResponse:
    scores = (
        _parse_scaled_score(rating, aspect, _ULTRAFEEDBACK_SCALE)
        for aspect, rating in ratings.items()
    )
    return _build_response(fields, _BY_ASPECT_MEAN, [_compute_mean(scores)])


def _build_response(fields: base.Fields, method: str, scores: list[float | None]) -> _RatedResponse:
    value, model = fields.get("response"), parse_label(fields.get("model"))
    is_serialized = isinstance(value, str) and MESSAGES_AS_TEXT.match(value)
    if value and (
        isinstance(value, (list, dict)) or is_serialized or fields.get("response_reasoning")
    ):
        turns = base.parse_answer_turns(fields, "response")
        return _RatedResponse(serialize_json(turns), method, tuple(scores), model, turns)
    return _RatedResponse(
        parse_text(None if value == [] else value, "response") or "", method, tuple(scores), model
    )


def _compute_mean(scores: Iterable[float | None]) -> float | None:
    present_scores = [score for score in scores if score is not None]
    return fsum(present_scores) / len(present_scores) if present_scores else None


def _sort_responses(responses: list[_RatedResponse]) -> list[_RatedResponse]:
    """Sort best first. A response that was rated several times gets the mean of its scores."""
    responses_by_text: dict[str, list[_RatedResponse]] = defaultdict(list)
    for response in responses:
        if response.text.strip() and response.scores[0] is not None:
            responses_by_text[response.text.strip()].append(response)
    if len(responses_by_text) > MAX_RESPONSES:
        raise BadRecord("too_many_responses", f"the prompt has over {MAX_RESPONSES:,} responses")
    return sorted(
        map(_average_duplicates, responses_by_text.values()),
        key=lambda response: ([score or 0 for score in response.scores], response.text),
        reverse=True,
    )


def _average_duplicates(duplicates: list[_RatedResponse]) -> _RatedResponse:
    if len(duplicates) == 1:
        return duplicates[0]
    scores = zip(*(response.scores for response in duplicates), strict=False)
    return min(duplicates, key=str)._replace(scores=tuple(map(_compute_mean, scores)))


def _compute_margins(better: _RatedResponse, worse: _RatedResponse) -> tuple[float, float]:
    """Return the difference in the primary score, and in the sum of the ratings that both have."""
    differences = [
        left - right
        for left, right in zip(better.scores, worse.scores, strict=False)
        if left is not None and right is not None
    ]
    return differences[0], sum(differences)


def _build_pair(fields: base.Fields, responses: list[_RatedResponse]) -> Candidate:
    """Pair the two responses with the largest margin whose summed ratings have the same order."""
    responses = _sort_responses(responses)
    if len(responses) < 2:
        raise Unusable("one_response", "a pair needs two different rated responses to the prompt")
    if len({response.method == _BY_RANK for response in responses}) > 1:
        raise BadRecord("invalid_score", "the prompt has both ranks and scores; use one of them")
    best, worst = responses[0], responses[-1]
    margin, total_margin = _compute_margins(best, worst)
    if margin and total_margin <= 0:
        consistent_pairs = [
            pair for pair in combinations(responses, 2) if min(_compute_margins(*pair)) > 0
        ]
        if not consistent_pairs:
            raise Unusable("labels_disagree", "the more helpful response is not the better in all")
        best, worst = max(consistent_pairs, key=lambda pair: _compute_margins(*pair))
        margin, _ = _compute_margins(best, worst)
    if margin and best.rank is not None and worst.rank is not None and best.rank > worst.rank:
        raise Unusable(
            "labels_disagree",
            "the response with the higher 'score' has the worse 'rank'; select one of them with "
            "`columns: {rank: null}` or `columns: {score: null}`",
        )
    if best.method not in (_BY_SCORE, _BY_RANK) and 0 < margin < _MIN_ASPECT_MARGIN:
        raise Unusable("small_margin", f"the best and worst responses differ by only {margin:.2g}")
    return Candidate(
        _parse_prompt(fields),
        best.to_turns(),
        worst.to_turns(),
        tools=base.extract_tools(fields),
        margin=margin,
        preference_origin="ratings",
        models=base.list_model_names(best.model, worst.model),
        changes=[f"pair:best against worst of {len(responses)}, by {best.method}"],
    )


def _build_compared_pair(fields: base.Fields) -> Candidate:
    base.validate_columns(fields, "response_2", "preference")
    verdict = _parse_preference(fields)
    if verdict.outcome == "both_bad":
        raise Unusable("both_bad", "the rater found both responses bad")
    first, second = (
        base.parse_answer_turns(fields, column) for column in ("response_1", "response_2")
    )
    chosen, rejected = (second, first) if verdict.outcome == "second" else (first, second)
    pair = Candidate(_parse_prompt(fields), chosen, rejected, base.extract_tools(fields))
    pair.margin = None if verdict.margin is None else float(verdict.margin)
    pair.preference_origin = "ratings"
    return pair


def _parse_preference(fields: base.Fields) -> Verdict:
    """An unmapped number is on HelpSteer's scale, where below 0 favours the first response."""
    value = fields["preference"]
    if isinstance(value, Verdict):
        return value
    label = normalize_label(value)
    if label == "":
        raise BadRecord("invalid_score", "the row has no preference; rate it or remove the row")
    if isinstance(label, str):
        return parse_verdict(fields, "preference")
    if abs(label) > SIGNED_SCALE_LIMIT:
        raise UnknownLabelError.from_value("preference", value)
    return Verdict("second" if label > 0 else "first" if label < 0 else "tie", abs(label))
