"""The filter registry. Each family of filters is a module, and an asset under `filter/`."""

from dolci_assets.filters import (
    identity,
    language,
    preference,
    reasoning,
    repetition,
    sensitive_data,
    structure,
    syntax,
)
from dolci_assets.filters.rule import FilterRule

FILTER_RULES: tuple[FilterRule, ...] = (
    *structure.TURN_RULES,
    *preference.RULES,
    reasoning.CUT_OFF_RULE,
    structure.KEY_IN_PROMPT_RULE,
    *reasoning.TRACE_RULES,
    *sensitive_data.RULES,
    *structure.CONTENT_RULES,
    *repetition.RULES,
    *identity.RULES,
    *syntax.RULES,
    *language.RULES,
)
"""In order of precedence: the first rule that matches a row gives its reason."""
