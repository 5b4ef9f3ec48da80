"""Evaluates the model of `langid` on a batch of texts, with Numba kernels."""

import math
import unicodedata
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dolci_assets.text import langid
from dolci_assets.text.kernel import Array, get_utf8_buffers, kernel

# Integer sums are identical on every processor, and 8-bit costs keep the table in cache.
_COST_STEP = 0.1
_COUNT_STEP = 1 / 64
_PADDED_CLASS_COUNT = 160
_INTERLEAVED_TEXT_COUNT = 32
_MIN_LOG_RATIO = -20


class _QuantizedModel(NamedTuple):
    transitions: Array
    transition_rows: Array
    features: Array
    costs: Array
    count_weights: Array


def predict_probabilities(texts: pa.Array, bonus: Array, groups: Array) -> tuple[Array, Array]:
    """Return each text's most probable column, and the probability of each column group."""
    best, probabilities = np.zeros(len(texts), np.int64), np.zeros((len(texts), groups.max() + 1))
    _compute_softmax(compute_scores(texts), bonus, groups, best, probabilities)
    return best, probabilities


def compute_scores(texts: pa.Array) -> Array:
    """Log-likelihoods, scaled by length as py3langid does, so that a softmax is calibrated."""
    model = _quantize_model()
    normalized_texts = [_normalize_text(text) for text in texts.to_pylist()]
    data, bounds = get_utf8_buffers(pa.array(normalized_texts, pa.large_string()))
    costs = np.zeros((len(normalized_texts), _PADDED_CLASS_COUNT), np.int32)
    _add_costs(data, bounds, model, costs)
    scale = -_COST_STEP * _COUNT_STEP / np.sqrt(np.maximum(1, np.diff(bounds)))
    return costs[:, : len(langid.list_languages())] * scale[:, None]


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.lower() if text.isupper() else text)


@cache
def _quantize_model() -> _QuantizedModel:
    source = langid.get_model()
    float16_values = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    cost_by_float16 = np.clip(
        np.rint(-np.nan_to_num(float16_values).clip(-99, 0) / _COST_STEP), 0, 255
    )
    costs = np.zeros((len(source.nb_ptc), _PADDED_CLASS_COUNT), np.uint8)
    costs[:, : len(source.nb_classes)] = cost_by_float16.astype(np.uint8)[
        source.nb_ptc.view(np.uint16)
    ]
    return _QuantizedModel(
        np.asarray(source.tk_nextmove),
        np.asarray(source.tk_row, np.int32),
        np.asarray(source.tk_output, np.int32),
        costs,
        np.rint(np.log1p(np.arange(256)) / _COUNT_STEP).astype(np.int32),
    )


@kernel
def _extract_features(data: Array, bounds: Array, model: Any) -> Array:
    """Run the DFA over several texts at a time to hide cache-miss latency."""
    transitions, transition_rows, features = (
        model.transitions,
        model.transition_rows,
        model.features,
    )
    feature_ids = np.empty(len(data), np.int32)
    for first in range(0, len(bounds) - 1, _INTERLEAVED_TEXT_COUNT):
        block = bounds[first : first + _INTERLEAVED_TEXT_COUNT + 1]
        states = np.zeros(len(block) - 1, np.int64)
        max_length = 0
        for text in range(len(states)):
            max_length = max(max_length, block[text + 1] - block[text])
        for step in range(max_length):
            for text in range(len(states)):
                offset = block[text] + step
                if offset < block[text + 1]:
                    states[text] = transitions[transition_rows[states[text]] * 256 + data[offset]]
                    feature_ids[offset] = features[states[text]]
    return feature_ids


@kernel
def _add_costs(data: Array, bounds: Array, model: Any, out: Array) -> None:
    costs, count_weights, feature_ids = (
        model.costs,
        model.count_weights,
        _extract_features(data, bounds, model),
    )
    counts = np.zeros(len(costs), np.uint8)
    distinct_features = np.empty(len(costs) + 1, np.int32)
    for text in range(len(bounds) - 1):
        distinct_count = 0
        for feature in feature_ids[bounds[text] : bounds[text + 1]]:
            if feature >= 0:
                distinct_features[distinct_count] = feature
                distinct_count += counts[feature] == 0
                counts[feature] = min(counts[feature] + 1, 255)
        for feature in distinct_features[:distinct_count]:
            weight = count_weights[counts[feature]]
            counts[feature] = 0
            for column in range(_PADDED_CLASS_COUNT):
                out[text, column] += weight * costs[feature, column]


@kernel
def _compute_softmax(scores: Array, bonus: Array, groups: Array, best: Array, out: Array) -> None:
    for text in range(len(scores)):
        max_score, total = -np.inf, 0.0
        for column in range(len(bonus)):
            score = scores[text, column] + bonus[column]
            if score > max_score:
                max_score, best[text] = score, column
        for column in range(len(bonus)):
            log_ratio = scores[text, column] + bonus[column] - max_score
            if log_ratio > _MIN_LOG_RATIO:
                weight = math.exp(log_ratio)
                out[text, groups[column]] += weight
                total += weight
        normalizer = 1 / total
        for group in range(out.shape[1]):
            out[text, group] *= normalizer
