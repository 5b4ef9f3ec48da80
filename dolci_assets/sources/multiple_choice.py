"""Parses the labelled options of a multiple-choice question."""

import re
from string import ascii_uppercase

OPTION_LIST_PATTERN = r"(?s)(^|\s)[(\[]?[Aa][.):\]]\s.*\s[(\[]?[Bb][.):\]]\s"
"""A prefilter for `split_options`, in syntax that Arrow accepts."""
_LABEL = re.compile(r"(?<!\S)[(\[]?([A-Za-z])[.):\]]\s+")
_LEADING_LABEL = re.compile(r"^\s*[(\[]?[A-Ja-j](?:[.:]\s|[)\]])\s*")
_STEM_LABELS = re.compile(r"^\s*\w+:\s+|\s*\b(?:options|choices):\s*$", re.IGNORECASE)


def split_options(text: str) -> tuple[str, list[str]]:
    """Return the line before the last list labelled A, B, ..., and that list's options."""
    labels: list[re.Match[str]] = []
    label_sequence: list[re.Match[str]] = []
    for label in _LABEL.finditer(text):
        if (position := ascii_uppercase.index(label[1].upper())) == 0:
            label_sequence = [label]
        elif position == len(label_sequence):
            label_sequence.append(label)
            labels = label_sequence
    if not labels:
        return text, []
    ends = [*(label.start() for label in labels[1:]), len(text)]
    options = [text[label.end() : end] for label, end in zip(labels, ends, strict=True)]
    stem = _STEM_LABELS.sub("", text[: labels[0].start()]).strip().rpartition("\n")[2]
    return _STEM_LABELS.sub("", stem), [option.partition("\n")[0].strip() for option in options]


def strip_option_label(option: str) -> str:
    return _LEADING_LABEL.sub("", option)
