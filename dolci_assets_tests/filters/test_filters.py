from dolci_assets_tests.support.project_builder import make_pair, make_random_text, make_turns


def make_scored_pair(name, chosen, rejected):
    return make_pair(name, chosen_score=chosen, rejected_score=rejected)


def make_conversation_pair(name, chosen, rejected):
    return {"id": name, "chosen": make_turns(*chosen), "rejected": make_turns(*rejected)}


def test_filter_drops_invalid_preference_pairs(project):
    rows = [
        make_pair("same", chosen="Oslo", rejected="Oslo"),
        make_pair("newline", chosen="Oslo", rejected="Oslo\n"),
        make_pair("ok: case", chosen="oslo", rejected="OSLO"),
        make_pair("ok: sign", chosen="-4", rejected="4"),
        make_scored_pair("tie", 4, 4),
        make_scored_pair("flipped", 2, 7),
        make_scored_pair("ok: close", 4.01, 4),
        make_scored_pair("ok: negative", -1, -3),
        make_conversation_pair("opening", ["u:Name a fruit", "a:Fig"], ["u:Name a metal", "a:Tin"]),
        make_conversation_pair(
            "middle", ["u:A", "a:B", "u:C", "a:D"], ["u:A", "a:X", "u:C", "a:E"]
        ),
        make_conversation_pair("system", ["s:Be kind", "u:F", "a:G"], ["u:F", "a:H"]),
        make_conversation_pair(
            "ok: turns", ["u:I", "a:J", "u:K ", "a:L"], ["u:I", "a:J", "u:K", "a:M"]
        ),
        make_pair("no rejected", rejected=None),
    ]
    assert project.add_source("data", rows).build().get_drop_reasons() == {
        "same": "filter/identical_sides",
        "newline": "filter/identical_sides",
        "tie": "filter/tie",
        "flipped": "filter/flipped_label",
        "opening": "filter/context_mismatch",
        "middle": "filter/context_mismatch",
        "system": "filter/context_mismatch",
        "no rejected": "filter/empty_turn",
    }


def test_filter_applies_min_margin(project):
    project.settings["filters"] = {"min_margin": 0.2}
    project.add_source(
        "data",
        [
            make_scored_pair("small", 8.2, 8.1),
            make_scored_pair("ok", 0.3, 0.1),
            make_pair("unscored"),
        ],
    )
    assert project.build().get_drop_reasons() == {"small": "filter/small_margin"}


def test_filter_drops_empty_turn_and_invalid_role_order(project):
    chats = {
        "blank": ["u:One", "a:"],
        "spaces": ["u:Two", "a: \u200b\n"],
        "no question": ["u:", "a:Three"],
        "user twice": ["u:Four", "a:A", "u:B", "u:C"],
        "assistant first": ["a:Five", "u:A", "a:B"],
        "assistant twice": ["u:Six", "a:A", "a:B"],
        "unanswered": ["u:Seven"],
        "late system": ["u:Eight", "s:A", "a:B"],
        "ok: long": ["s:Nine", "u:A", "a:B", "u:C", "a:D"],
        "ok: empty result": ["u:Ten", "a:Looking", "t:", "a:Nothing there"],
    }
    rows = [{"id": name, "messages": make_turns(*chat)} for name, chat in chats.items()]
    rows.append({"id": "null", "prompt": "Eleven", "response": None})
    empty = dict.fromkeys(["blank", "spaces", "no question", "null"], "filter/empty_turn")
    order = dict.fromkeys(list(chats)[3:8], "filter/role_order")
    assert (
        project.add_source("data", rows, "chat").add_release(kind="sft").build().get_drop_reasons()
        == empty | order
    )


def test_filter_drops_repetition(project):
    loop = "Let me check that once more. "
    rows = [
        make_pair("loop", chosen=make_random_text(1, 900) + loop * 12),
        make_pair("chance", "Plan a party for 20 guests.", chosen=loop * 20),
        make_pair("word", chosen="very " * 200),
        make_pair("chinese", chosen="我们再检查一遍。" * 30),
        make_pair(
            "numbered", chosen="\n".join(f"{n}. {make_random_text(2, 25)}" for n in range(30))
        ),
        make_pair("ok: rejected", rejected=loop * 50),
        make_pair("ok: a few", chosen=make_random_text(3, 60) + loop * 4),
        make_pair("ok: asked", "Write this line 20 times.", chosen=loop * 20),
        make_pair("ok: table", chosen="| yes | no | not yet |\n" * 40),
        make_pair("ok: code", chosen="```python\n" + "turtle.forward(step)\n" * 40 + "```"),
        make_pair("ok: matrix", chosen="0 0 0 0 0 0 0 0\n" * 30),
    ]
    dropped = dict.fromkeys(["loop", "chance", "word", "chinese", "numbered"], "filter/repetition")
    assert project.add_source("data", rows).build().get_drop_reasons() == dropped


def test_filter_drops_ground_truth_in_prompt(project):
    tests, solution = ["assert f(1) == 2", "assert f(2) == 3"], make_random_text(1, 30)
    rows = [
        {"id": "tests", "prompt": f"Write f. {tests[0]}; {tests[1]}", "tests": tests},
        {"id": "solution", "prompt": f"Why? {solution}", "answer": solution},
        {"id": "ok: example", "prompt": f"Write f so that {tests[0]}", "tests": tests},
        {"id": "ok: option", "prompt": "Is it 7 or 9?", "answer": "7"},
    ]
    project.add_source("data", rows, "prompts").add_release(kind="rl").build()
    assert project.get_drop_reasons() == dict.fromkeys(
        ["tests", "solution"], "filter/key_in_prompt"
    )


def test_filter_drops_trace_without_answer(project):
    rows = [
        make_pair("open", chosen="<think>Let me see"),
        make_pair("silent", chosen="<think>Let me see.</think>\n"),
        make_pair("ok: whole", chosen="<think>Let me see.</think> Four."),
        make_pair("ok: rejected", rejected="<think>Let me see"),
        make_pair("ok: mention", chosen="Models open a trace with <think>."),
    ]
    assert project.add_source("data", rows).build().get_drop_reasons() == dict.fromkeys(
        ["open", "silent"], "filter/cut_off"
    )
