import pytest

from dolci_assets.sources.formats.votes import VotesFormat
from dolci_assets_tests.sources.reading import build_candidates


def make_turn(role, text):
    return {"role": role, "content": [{"type": "text", "text": text, "image": None}]}


def make_exchange(prompt, response_a, response_b):
    return {
        "user": make_turn("user", prompt),
        "model_side_a": make_turn("assistant", response_a),
        "model_side_b": make_turn("assistant", response_b),
    }


VOTED_EXCHANGE = make_exchange("Shorter.", "A", "B")
SHARED_EXCHANGE = make_exchange("Write a poem.", "Roses.", "Roses.")


def make_vote(exchanges, evaluation_order=2):
    return {
        "conversation_a": [VOTED_EXCHANGE["user"], VOTED_EXCHANGE["model_side_a"]],
        "conversation_b": [VOTED_EXCHANGE["user"], VOTED_EXCHANGE["model_side_b"]],
        "full_conversation": exchanges,
        "evaluation_order": evaluation_order,
        "winner": "model_b",
    }


def get_texts(turns):
    return [turn[1] for turn in turns]


@pytest.mark.parametrize("later_exchanges", [[], [make_exchange("Thanks.", "C", "D")]])
def test_vote_keeps_the_turns_before_the_previous_vote(later_exchanges):
    vote = make_vote([SHARED_EXCHANGE, VOTED_EXCHANGE, *later_exchanges])
    (pair,) = build_candidates("votes", vote)
    assert get_texts(pair.messages) == ["Write a poem.", "Roses.", "Shorter."]
    assert get_texts(pair.chosen + pair.rejected) == ["B", "A"]
    assert "Write a poem." in get_texts(VotesFormat().get_protected_turns(vote))


def test_vote_keeps_each_sides_history_when_earlier_responses_differ():
    vote = make_vote([make_exchange("Write a poem.", "Roses.", "Violets."), VOTED_EXCHANGE])
    (pair,) = build_candidates("votes", vote)
    assert get_texts(pair.messages + pair.chosen) == ["Write a poem.", "Violets.", "Shorter.", "B"]
    assert get_texts(pair.rejected) == ["Roses.", "Shorter.", "A"]


def test_vote_has_no_history_when_first_in_its_session():
    (pair,) = build_candidates("votes", make_vote([VOTED_EXCHANGE], 1))
    assert get_texts(pair.messages) == ["Shorter."]


@pytest.mark.parametrize("exchanges", [None, [SHARED_EXCHANGE] * 2])
def test_vote_is_dropped_but_protected_when_history_is_missing(exchanges):
    assert build_candidates("votes", make_vote(exchanges)) == "missing_context"
    assert "Shorter." in get_texts(VotesFormat().get_protected_turns(make_vote(exchanges)))


def test_vote_reads_comparia_verdicts():
    vote = {"prompt": "Q", "response_a": "A", "response_b": "B"}
    vote |= {"model_a_name": "small", "model_b_name": "large", "chosen_model_name": None}
    (pair,) = build_candidates("votes", vote | {"chosen_model_name": "large", "both_equal": False})
    assert (get_texts(pair.chosen), pair.models) == (["B"], ["small", "large"])
    assert build_candidates("votes", vote | {"both_equal": True})[0].margin == 0
    assert build_candidates("votes", vote) == "invalid_verdict"
