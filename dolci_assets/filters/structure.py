"""Filters on the form of a row."""

from functools import partial

from dolci_assets.annotate.checks.special_tokens import SPECIAL_TOKEN
from dolci_assets.filters.rule import (
    FilterFamily,
    FilterRule,
    build_check_rules,
    build_evidence_rule,
)

FAMILY = FilterFamily(
    "structure", "Rows with empty or misordered turns, template tokens, or no real answer."
)

# Roles as letters: system, user, assistant, c for a turn that calls tools, and tool.
_TOOL_USE = "(?:[ac]c*t+)"
_PROMPT = f"s*(?:u(?:{_TOOL_USE}*a|{_TOOL_USE}+))*u{_TOOL_USE}*"
_ANSWER = "[ac]c*"
CONTEXTS_DIFFER = (
    "(rejected_roles <> '' AND regexp_matches(chosen_roles || rejected_roles, '[su]'))"
)
ROLES_OUT_OF_ORDER = f"""(
    NOT if(chosen_roles = '', regexp_full_match(prompt_roles, '{_PROMPT}'),
        regexp_full_match(prompt_roles || chosen_roles, '{_PROMPT}{_ANSWER}'))
    OR (rejected_roles <> ''
        AND NOT regexp_full_match(prompt_roles || rejected_roles, '{_PROMPT}{_ANSWER}')))"""
_ROLE_SEQUENCE = (
    "'the turns go ' || array_to_string(string_split(prompt_roles || chosen_roles, ''), '-')"
)
_require = partial(FilterRule, FAMILY, is_required=True)

TURN_RULES = [
    _require(
        "context_mismatch", CONTEXTS_DIFFER, "'the sides differ before the last answer'", "prompt"
    ),
    _require("role_order", ROLES_OUT_OF_ORDER, _ROLE_SEQUENCE, "prompt"),
    _require("role_order", "unanswered", _ROLE_SEQUENCE),
    _require("empty_turn", "empty_prompt_turn", "'a turn has no text'", "prompt"),
    _require("empty_turn", "empty_turn", "'a turn has no text'"),
]
KEY_IN_PROMPT_RULE = _require(
    "key_in_prompt", "key_in_prompt", "'the prompt shows the answer, or all of the tests'", "prompt"
)
CONTENT_RULES = [
    *build_check_rules(FAMILY, SPECIAL_TOKEN),
    build_evidence_rule(FAMILY, "truncated", "truncated", "the answer holds the marker %s"),
    *(
        build_evidence_rule(FAMILY, code, code)
        for code in ("prompt_echo", "no_content", "api_error")
    ),
]
