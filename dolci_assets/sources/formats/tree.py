"""OpenAssistant's ranked message trees, nested in one record or flat with a record per message."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, ClassVar, NamedTuple

from dolci_assets.config.labels import normalize_language
from dolci_assets.sources.candidate import Candidate, Message
from dolci_assets.sources.columns import COMMON_NAMES, Names
from dolci_assets.sources.formats import base
from dolci_assets.sources.messages import parse_message, parse_turns
from dolci_assets.sources.records import MAX_DEPTH, TOO_DEEP, BadRecord, Unusable
from dolci_assets.sources.value_parsers import (
    normalize_flag_text,
    parse_flag,
    parse_id,
    parse_label,
    parse_score,
    parse_structure,
)

MAX_REPLIES = 100
_REJECTED_TREES = {"aborted_low_grade", "halted_by_moderator"}


class _Node(NamedTuple):
    record: int
    turn: Message
    rank: float | None
    language: str | None
    exclusion_cause: str | None
    replies: list[_Node]

    @property
    def is_answer(self) -> bool:
        return self.turn[0] == "assistant"

    def sort_valid_replies(self) -> list[_Node]:
        """Rank 0 is best. Text breaks ties, so that the order of the rows does not matter."""
        valid_replies = [node for node in self.replies if not node.exclusion_cause]
        return sorted(valid_replies, key=lambda node: (node.rank is None, node.rank, node.turn[1]))


class TreeFormat(base.Format):
    kinds = ("dpo", "sft", "rl")
    names: ClassVar[Names] = {
        **COMMON_NAMES,
        "id": ("message_id", "id", "message_tree_id"),
        "prompt": ("prompt",),
        **{name: (name,) for name in ("message_tree_id", "parent_id", "text", "role", "rank")},
        **{name: (name,) for name in ("tree_state", "deleted", "synthetic", "review_result")},
    }

    def group(self, fields: base.Fields) -> str | None:
        if "prompt" in fields:
            return None
        base.validate_columns(fields, "text", "role", "id")
        _build_node(fields, 0)
        _parse_message_id(fields, "parent_id")
        # With no tree ids, all messages are one group, and `parent_id` separates the trees.
        return _parse_message_id(fields, "message_tree_id") or ""

    def combine(self, members: Sequence[base.Fields]) -> list[base.GroupedCandidate]:
        nodes = _link_messages(members)
        roots = [
            nodes[index]
            for index, fields in enumerate(members)
            if not _parse_message_id(fields, "parent_id")
        ]
        grouped_candidates = [grouped for root in roots for grouped in _iter_candidates(root)]
        if not grouped_candidates:
            raise _build_empty_tree_error(roots[0] if roots else None)
        return grouped_candidates

    def build_unused_record_error(self, fields: base.Fields) -> Unusable:
        if exclusion_cause := _find_exclusion_cause(fields):
            return Unusable(exclusion_cause, "the source rules this message out")
        return Unusable(
            "no_pair", "it is unranked, has no ranked sibling, or follows a bad message"
        )

    def candidates(self, fields: base.Fields) -> list[Candidate]:
        root = _parse_nested_tree(
            parse_structure(fields["prompt"], "prompt"), fields.get("tree_state")
        )
        if candidates := [grouped.candidate for grouped in _iter_candidates(root)]:
            return candidates
        raise _build_empty_tree_error(root)

    def get_protected_turns(self, fields: base.Fields) -> list[Message]:
        if "prompt" in fields:
            return list(
                _iter_turns(_parse_nested_tree(parse_structure(fields["prompt"], "prompt"), None))
            )
        return parse_turns(fields.get("text"), "user", "text")


def _parse_message_id(fields: base.Fields, column: str) -> str | None:
    """In CSV, R and databases write a root's parent as NA or NULL."""
    name = parse_id(fields.get(column), column)
    return name if name and normalize_flag_text(name) else None


def _find_exclusion_cause(message: dict[str, Any]) -> str | None:
    if normalize_flag_text(message.get("tree_state")) in _REJECTED_TREES:
        return "rejected_tree"
    for name in ("deleted", "synthetic"):
        if parse_flag(message.get(name), name):
            return name
    passed = parse_flag(message.get("review_result"), "review_result")
    return "failed_review" if passed is False else None


def _build_node(message: dict[str, Any], record: int) -> _Node:
    turn = parse_message({"role": message.get("role"), "content": message.get("text")}, "text")
    language = normalize_language(parse_label(message.get("lang") or message.get("language")) or "")
    return _Node(
        record,
        turn,
        parse_score(message.get("rank"), "rank"),
        language,
        _find_exclusion_cause(message),
        [],
    )


def _parse_nested_tree(message: Any, tree_state: Any) -> _Node:
    replies = message.get("replies") or [] if isinstance(message, dict) else None
    if not isinstance(replies, list):
        raise BadRecord("wrong_type", "'prompt' must be a message with a list of 'replies'")
    node = _build_node(message | {"tree_state": tree_state}, 0)
    node.replies.extend(_parse_nested_tree(reply, tree_state) for reply in replies)
    return node


def _link_messages(members: Sequence[base.Fields]) -> list[_Node]:
    """Link only one message for each id, which also prevents cycles."""
    nodes = [_build_node(fields, index) for index, fields in enumerate(members)]
    by_id: dict[str | None, _Node] = {}
    children = defaultdict(list)
    for node, fields in sorted(zip(nodes, members, strict=True), key=lambda entry: str(entry[1])):
        if by_id.setdefault(_parse_message_id(fields, "id"), node) is node:
            children[_parse_message_id(fields, "parent_id")].append(node)
    for name, node in by_id.items():
        node.replies.extend(children[name] if name else [])
    return nodes


def _build_empty_tree_error(root: _Node | None) -> Unusable:
    if root and root.exclusion_cause:
        return Unusable(root.exclusion_cause, "the source rules out this tree or its first message")
    return Unusable("no_pair", "the tree has no usable answer" if root else "the tree has no root")


def _iter_turns(node: _Node) -> Iterator[Message]:
    yield node.turn
    for reply in node.replies:
        yield from _iter_turns(reply)


def _iter_candidates(root: _Node) -> Iterator[base.GroupedCandidate]:
    if root.exclusion_cause:
        return
    size = 0
    for pair in _iter_pairs([root]):
        size = base.add_candidate_size(pair.candidate, size)
        yield pair
    if path := _find_best_path(root):
        *context, answer = path
        candidate = Candidate([node.turn for node in context], [answer.turn], kinds="sft rl")
        candidate.language, candidate.changes = root.language, ["tree:the best path"]
        yield base.GroupedCandidate(candidate, [node.record for node in reversed(path)])


def _iter_pairs(path: list[_Node]) -> Iterator[base.GroupedCandidate]:
    if len(path) > MAX_DEPTH // 2:  # a message and its list of replies are two levels
        raise BadRecord(*TOO_DEEP)
    replies = path[-1].sort_valid_replies()
    if len(replies) > MAX_REPLIES:
        raise BadRecord("too_many_replies", f"a message has over {MAX_REPLIES} replies")
    ranked = [(node.rank, node) for node in replies if node.is_answer and node.rank is not None]
    for (better, chosen), (worse, rejected) in combinations(ranked, 2):
        candidate = Candidate([node.turn for node in path], [chosen.turn], [rejected.turn])
        candidate.margin, candidate.preference_origin = worse - better, "rankings"
        candidate.kinds, candidate.language = "dpo", path[-1].language
        yield base.GroupedCandidate(candidate, [node.record for node in (chosen, rejected, *path)])
    for reply in replies:
        yield from _iter_pairs([*path, reply])


def _find_best_path(prompt_node: _Node) -> list[_Node]:
    """Return the prompt, its best answer and the longest continuation."""
    answers = [node for node in prompt_node.sort_valid_replies() if node.is_answer]
    if not answers or (answers[0].rank is None and len(answers) > 1):
        return []
    continuation = max(map(_find_best_path, answers[0].sort_valid_replies()), key=len, default=[])
    return [prompt_node, answers[0], *continuation]
