"""The words from which column names are composed, grouped by meaning."""

import re
from functools import lru_cache

_MAX_NAME_LENGTH = 200
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SINGULARS_ENDING_IN_S = ("ss", "us", "is", "has", "was", "pos", "eos")


@lru_cache(maxsize=4096)
def split_words(name: str) -> tuple[str, ...]:
    """Return the words of `name` in lower case and without a plural `s`."""
    words = map(str.lower, _WORD.findall(name if len(name) <= _MAX_NAME_LENGTH else ""))
    return tuple(
        word if word.endswith(_SINGULARS_ENDING_IN_S) else word.removesuffix("s") or word
        for word in words
    )


def parse_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ANSWER = parse_words("answer response output completion generation reply solution assistant")
PROMPT = parse_words("prompt input question query instruction problem context request")
SIDES = parse_words("chosen rejected")
FILLER = ANSWER | parse_words(
    "is was has be should do to for in on from of as by this it me flag value marked use used "
    "turn message step row record sample example item data dataset final overall"
)
"""Words that do not change what a name means."""
NEGATION = parse_words("no not non dont don never without")
ATTRIBUTE = parse_words(
    "count num number n total token length len size time timestamp date at second ms id idx index "
    "rate ratio threshold version format category level effort mode budget config setting param "
    "parameter temperature seed source origin url epoch"
)
"""Words that make a name a statistic or setting, as in `num_correct` or `train_epochs`."""
ENTITY = parse_words(
    "order purchase payment transaction invoice shipment delivery booking subscription loan "
    "product patient employee movie book hotel restaurant flight"
)
"""What a record may be about. `order_status` and `patient.mask` do not describe the answer."""
RATER = parse_words(
    "human user annotator annotation rater reviewer expert judge grader verifier critic llm gpt "
    "model auto manual kto binary eval evaluation review rm avg average mean"
)
QUALITY = parse_words(
    "score rating reward quality star helpfulness correctness accuracy usefulness satisfaction"
)
"""Measures of an answer on which higher is better."""
FEEDBACK = parse_words("feedback thumb vote reaction verdict judgment judgement assessment")
LABEL = parse_words("label tag grade status result outcome decision annotation eval evaluation")
APPROVAL = parse_words(
    "correct good desirable accepted acceptable approved pass passe passed passing solved resolved "
    "valid verified helpful useful preferred like liked upvote upvoted success successful "
    "succeeded accurate faithful factual grounded safe ok satisfied compile compiled follow "
    "followed"
)
DISAPPROVAL = parse_words(
    "bad wrong incorrect undesirable unacceptable unhelpful inaccurate invalid flagged fail failed "
    "failure error hallucinated hallucination dislike disliked downvote downvoted unsafe toxic "
    "spam broken corrupt corrupted buggy"
)
