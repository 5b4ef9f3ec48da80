"""Preference pairs generated from real text. Each row's id names its injected defect, if any."""

import random
import re
from collections import defaultdict
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dolci_assets_tests.support.jsonl import read_jsonl

FRACTION_BY_DEFECT = {"duplicate": 0.05, "near": 0.03, "leak": 0.005, "loop": 0.01, "tie": 0.01}
ROW_KINDS = [*FRACTION_BY_DEFECT, "clean"]
_ROW_KIND_WEIGHTS = [*FRACTION_BY_DEFECT.values(), 1 - sum(FRACTION_BY_DEFECT.values())]
ENGLISH_FRACTION = 0.7
REPLACED_WORD_FRACTION = 0.15
PROMPT_COLUMN_BY_EVALUATION = {
    "gsm8k_test.jsonl": "question",
    "math500.jsonl": "problem",
    "mmlu_test_slice.jsonl": "question",
    "arena_hard_v0.1.jsonl": "prompt",
}
MIN_LEAKED_WORD_COUNT = 12
TEXT_COLUMNS = ("prompt", "chosen", "rejected")


class TextGenerator:
    """Samples real sentences of one language, and replaces some of their words at random."""

    def __init__(self, texts, rng):
        matches = (match for text in texts for match in re.findall(r"[^.?!\n]+[.?!\n]+\s*", text))
        sentences = [match.split(" ") for match in dict.fromkeys(matches) if len(match) > 20]
        self._sentences = pa.array(sentences)
        self._words = pa.array([word for words in sentences for word in words if word.isalpha()])
        self._stream = self._generate_sentences(np.random.default_rng(rng.getrandbits(64)))

    def generate_text(self, min_length):
        sentences, length = [], 0
        while length < min_length:
            sentences.append(next(self._stream))
            length += len(sentences[-1])
        return "".join(sentences).strip()

    def _generate_sentences(self, rng):
        while True:
            sample = self._sentences.take(rng.integers(len(self._sentences), size=2000))
            words, offsets = sample.flatten(), sample.offsets.to_numpy()
            word_counts = np.diff(offsets)
            replacement_counts = 1 + (word_counts * REPLACED_WORD_FRACTION).astype(int)
            sentence_indexes = np.repeat(np.arange(len(word_counts)), replacement_counts)
            # The last word is excluded, because it has the sentence's final punctuation.
            positions = rng.integers(np.maximum(1, word_counts[sentence_indexes] - 1))
            mask = np.zeros(len(words), bool)
            mask[offsets[sentence_indexes] + positions] = True
            replacements = self._words.take(rng.integers(len(self._words), size=mask.sum()))
            words = pc.replace_with_mask(words, mask, replacements)
            yield from pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ").to_pylist()


class Corpus:
    def __init__(self, data_directory, seed=0):
        self.rng = random.Random(seed)
        pairs = read_jsonl(data_directory / "preference" / "ultrafeedback_flat.jsonl")
        self._lengths = [[len(pair[column]) for column in TEXT_COLUMNS] for pair in pairs]
        texts_by_language = defaultdict(
            list, en=[pair[column] for pair in pairs for column in TEXT_COLUMNS]
        )
        for path in sorted(data_directory.glob("multilingual/mt_bench/answers_strong/*.jsonl")):
            turns = (turn for row in read_jsonl(path) for turn in row["choices"][0]["turns"])
            texts_by_language[path.stem] += [turn for turn in turns if isinstance(turn, str)]
        self.generators = {
            language: TextGenerator(texts, self.rng)
            for language, texts in texts_by_language.items()
        }
        self._non_english_languages = sorted(self.generators.keys() - {"en"})
        self._protected_items = [
            row[column]
            for name, column in PROMPT_COLUMN_BY_EVALUATION.items()
            for row in read_jsonl(data_directory / "evals" / name)
            if len(row[column].split()) >= MIN_LEAKED_WORD_COUNT
        ]
        # By language, so that a duplicate prompt has answers in its own language.
        self._original_prompts = defaultdict(list)
        self._row_numbers = count()

    def generate_pair(self, language=None, length_factor=1):
        """Return a pair with the text lengths of a real pair, times `length_factor`."""
        rng = self.rng
        language = language or (
            "en" if rng.random() < ENGLISH_FRACTION else rng.choice(self._non_english_languages)
        )
        row = {
            column: self.generators[language].generate_text(max(40, length * length_factor))
            for column, length in zip(TEXT_COLUMNS, rng.choice(self._lengths), strict=True)
        }
        row |= {"chosen_score": rng.randint(6, 10), "rejected_score": rng.randint(1, 5)}
        row_id = self._inject_defect(row, rng.choices(ROW_KINDS, _ROW_KIND_WEIGHTS)[0], language)
        return {"id": row_id, **row}

    def _inject_defect(self, row, kind, language):
        """Modify `row`, and return its id: KIND-NUMBER, or KIND-NUMBER-ORIGINAL for a duplicate."""
        rng, number, originals = self.rng, next(self._row_numbers), self._original_prompts[language]
        if kind in ("duplicate", "near") and originals:
            original_number, prompt = originals.pop(rng.randrange(len(originals)))
            row["prompt"] = prompt if kind == "duplicate" else _make_near_duplicate(prompt, rng)
            return f"{kind}-{number}-{original_number}"
        if kind == "leak":
            column = rng.choice(TEXT_COLUMNS)
            convert_case = rng.choice([str, str.upper, str.lower])
            row[column] += "\n" + convert_case(rng.choice(self._protected_items))
        elif kind == "loop":
            sentence = self.generators[language].generate_text(40)[:200]
            row["chosen"] += f" {sentence}" * rng.randint(15, 40)
        elif kind == "tie":
            row["rejected_score"] = row["chosen_score"]
        else:
            if len(row["prompt"].split()) >= 25:
                originals.append((number, row["prompt"]))
            if len(originals) > 10_000:
                del originals[:5000]
            return f"clean-{number}"
        return f"{kind}-{number}"


def _make_near_duplicate(prompt, rng):
    """Delete one letter, or append a word."""
    words = list(re.finditer(r"(?<= )[a-z]{6,}(?= )", prompt))
    if not words or rng.random() < 0.5:
        return prompt + " Thanks!"
    index = rng.choice(words).start() + 3
    return prompt[:index] + prompt[index + 1 :]
