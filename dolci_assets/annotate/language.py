"""Deciding a row's language, and whether its text contradicts the one it declares."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dolci_assets.annotate.turns import ASSISTANT, CHOSEN, PROMPT, USER, FlattenedTurns
from dolci_assets.config.labels import UNKNOWN_LANGUAGE
from dolci_assets.text import langid, langid_batch
from dolci_assets.text.kernel import Array
from dolci_assets.text.prose_sampling import sample_prose
from dolci_assets.text.reasoning import TAG_PATTERN, strip_reasoning
from dolci_assets.text.sentences import split_segments

# No detector separates these reliably, so one never contradicts another in its group.
# Each group also includes the varieties of its languages.
_CONFUSABLE_GROUPS = [
    "hr bs sr sh cnr sl",
    "cs sk",
    "da no",
    "bg mk",
    "ms id",
    "es gl an ext ast",
    "nl af",
    "zh",
    "ar",
    "en sco",
    "lv ltg",
    "el grc",
    "he hbo",
    "hi mr ne bho mai",
    "zu xh",
]
CONFUSABLE_GROUP_BY_LANGUAGE = {
    code: group.split()[0] for group in _CONFUSABLE_GROUPS for code in group.split()
}
CONFUSABLE_GROUP_BY_LANGUAGE |= {
    variety: CONFUSABLE_GROUP_BY_LANGUAGE[code]
    for variety, code in langid.MACROLANGUAGE_BY_VARIETY.items()
}

_EU = "bg cs da de el en es et fi fr ga hr hu it lt lv mt nl pl pt ro sk sl sv"
_MAJOR = "ar bn ca fa he hi id ja ko no ru sr sw ta th tr uk ur vi zh"
_COMMON = f"{_EU} {_MAJOR}".split()
# Priors against the model's bias towards rare languages on short text.
_COMMON_BONUS, _ENGLISH_BONUS = 1.0, 0.5
_NOT_A_LANGUAGE = "zxx"

_SAMPLE_BYTES = 200
_HIGH_CONFIDENCE, _MIN_CONFIDENCE, _MIN_DECLARED_PROBABILITY = 0.9, 0.4, 0.05
_MIN_LABEL_BYTES, _MIN_PROMPT_BYTES, _MIN_CONTRADICTION_BYTES = 8, 20, 60
_PREFILTER_SAMPLE_BYTES = 80
_ENGLISH_WORDS = r"(?i)(^| )(the|and|with|that|this|you|your|from|which) "
_MAX_WINDOW_COUNT = 16


def label_languages(turns: FlattenedTurns, declared: pa.Array) -> tuple[Array, Array]:
    """Return each row's language, and the language that contradicts it or None."""
    prompts = turns.join_texts((turns.parts == PROMPT) & (turns.roles == USER))
    samples = sample_prose(prompts, _SAMPLE_BYTES)
    prediction = _LanguagePrediction(samples)
    labels = declared.to_numpy(zero_copy_only=False).astype(object)
    is_declared = declared.is_valid().to_numpy(zero_copy_only=False)
    contradictions = np.full(len(labels), None, object)

    suspect_rows = np.flatnonzero(
        is_declared & (prediction.get_probability(labels) < _MIN_DECLARED_PROBABILITY)
    )
    low_confidence_rows = np.flatnonzero(~is_declared & (prediction.confidence < _HIGH_CONFIDENCE))
    labels[~is_declared] = prediction.labels[~is_declared]
    if len(suspect_rows) or len(low_confidence_rows):
        answers = turns.join_texts((turns.parts == CHOSEN) & (turns.roles == ASSISTANT))
        labels[low_confidence_rows] = _predict_with_answers(
            samples.take(low_confidence_rows), _strip_reasoning(answers.take(low_confidence_rows))
        )
        texts = prompts.take(suspect_rows), _strip_reasoning(answers.take(suspect_rows))
        contradictions[suspect_rows] = _find_contradictions(texts, labels[suspect_rows])
    return labels, contradictions


def detect_answer_language_mismatch(turns: FlattenedTurns, languages: Array) -> Array:
    """Return each answer's language if the prompt clearly does not use it, else None."""
    detected = np.full(len(languages), None, object)
    answers = _strip_reasoning(
        turns.join_texts((turns.parts == CHOSEN) & (turns.roles == ASSISTANT))
    )
    # A cascade: each test costs more than the previous one, and sees fewer rows.
    short_samples = sample_prose(answers, _PREFILTER_SAMPLE_BYTES)
    is_english = (languages == "en") & np.asarray(
        pc.match_substring_regex(short_samples, _ENGLISH_WORDS)
    )
    has_evidence = pc.binary_length(short_samples).to_numpy() >= _MIN_CONTRADICTION_BYTES
    rows = np.flatnonzero(has_evidence & ~is_english & (languages != UNKNOWN_LANGUAGE))
    rows = rows[
        _LanguagePrediction(short_samples.take(rows)).get_probability(languages[rows])
        < _MIN_CONFIDENCE
    ]
    samples = sample_prose(answers.take(rows), _SAMPLE_BYTES)
    rows = rows[_LanguagePrediction(samples).get_probability(languages[rows]) < _MIN_CONFIDENCE]
    if len(rows):
        detected[rows] = _find_contradictions([answers.take(rows)], languages[rows])
        rows = np.flatnonzero(detected)
    if len(rows):
        prompts = turns.join_texts(turns.parts == PROMPT, rows)
        detected[
            rows[~_find_contradictions([prompts], detected[rows], _MIN_PROMPT_BYTES).astype(bool)]
        ] = None
    return detected


def detect_main_languages(texts: pa.ChunkedArray) -> list[str]:
    """Return the languages of at least 2% of an evenly spaced sample of `texts`."""
    sample = texts.take(np.arange(0, len(texts), 1 + len(texts) // 2000)).combine_chunks()
    prediction = _LanguagePrediction(sample_prose(sample, _SAMPLE_BYTES))
    labels, counts = np.unique(
        prediction.labels[prediction.confidence >= _HIGH_CONFIDENCE], return_counts=True
    )
    return list(labels[counts >= 0.02 * len(sample)])


class _LanguagePrediction:
    def __init__(self, samples: pa.Array) -> None:
        names, bonus, self._group_indexes, column_groups = _load_model_columns()
        best, self._probabilities = langid_batch.predict_probabilities(
            samples, bonus, column_groups
        )
        self.labels = names[best]
        self.sizes = pc.binary_length(samples).to_numpy()
        has_evidence = (self.sizes >= _MIN_LABEL_BYTES) & (self.labels != _NOT_A_LANGUAGE)
        self.confidence = np.where(has_evidence, self.get_probability(self.labels), 0)

    def get_probability(self, languages: Array) -> Array:
        """Return the probability of each language's group, or 1 if the model lacks it."""
        names = pa.array(languages, pa.string()).dictionary_encode(null_encoding="encode")
        group_indexes = [
            self._group_indexes.get(CONFUSABLE_GROUP_BY_LANGUAGE.get(name, name), -1)
            for name in names.dictionary.to_pylist()
        ]
        columns = np.array(group_indexes, int)[names.indices.to_numpy()]
        return np.where(columns < 0, 1, self._probabilities[np.arange(len(columns)), columns])


@cache
def _load_model_columns() -> tuple[Array, Array, dict[str, int], Array]:
    names = np.array(langid.list_languages(), object)
    bonus = _COMMON_BONUS * np.isin(names, _COMMON) + _ENGLISH_BONUS * (names == "en")
    groups, column_groups = np.unique(
        [CONFUSABLE_GROUP_BY_LANGUAGE.get(name, name) for name in names], return_inverse=True
    )
    group_indexes = {str(group): index for index, group in enumerate(groups)}
    return names, bonus, group_indexes, column_groups


def _strip_reasoning(answers: pa.Array) -> pa.Array:
    """Remove the traces, which models often write in English for any prompt."""
    has_trace = pc.match_substring_regex(answers, TAG_PATTERN)
    stripped = [strip_reasoning(text) or "" for text in answers.filter(has_trace).to_pylist()]
    return (
        pc.replace_with_mask(answers, has_trace, pa.array(stripped, answers.type))
        if stripped
        else answers
    )


def _predict_with_answers(samples: pa.Array, answers: pa.Array) -> Array:
    separator = pa.scalar("", pa.large_string())
    prediction = _LanguagePrediction(
        pc.binary_join_element_wise(samples, sample_prose(answers, _SAMPLE_BYTES), separator)
    )
    return np.where(prediction.confidence >= _MIN_CONFIDENCE, prediction.labels, UNKNOWN_LANGUAGE)


def _find_contradictions(
    sides: Sequence[pa.Array], declared: Array, min_bytes: int = _MIN_CONTRADICTION_BYTES
) -> Array:
    """Return each row's other language, or None if any segment may be in `declared`."""
    windows, window_rows = [], []
    for texts in sides:
        for row, text in enumerate(texts.to_pylist()):
            lines = [line for prose in text.split("```")[::2] for line in split_segments(prose)]
            sampled_lines = (
                lines[: _MAX_WINDOW_COUNT // 2]
                + lines[_MAX_WINDOW_COUNT // 2 :][-_MAX_WINDOW_COUNT // 2 :]
            )
            windows += [text, *sampled_lines]
            window_rows += [row] * (len(sampled_lines) + 1)
    rows = np.array(window_rows, int)
    prediction = _LanguagePrediction(
        sample_prose(pa.array(windows, pa.large_string()), _SAMPLE_BYTES)
    )
    agrees = (prediction.get_probability(declared[rows]) >= _MIN_CONFIDENCE) & (
        prediction.sizes >= _MIN_LABEL_BYTES
    )
    differs = (prediction.confidence >= _HIGH_CONFIDENCE) & (prediction.sizes >= min_bytes)
    detected = np.full(len(declared), None, object)
    detected[rows[differs][::-1]] = prediction.labels[differs][::-1]
    detected[rows[agrees]] = None
    return detected
