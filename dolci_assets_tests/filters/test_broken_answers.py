"""All inputs are model-written."""

import pytest

from dolci_assets_tests.support.fake_model_server import get_prompt
from dolci_assets_tests.support.filter_assertions import (
    assert_drops,
    get_drop_reasons,
    make_row,
    make_tool_call_turns,
)
from dolci_assets_tests.support.project_builder import make_pair, make_random_text, make_turns

PARTIAL_ANSWER = "Glaciers form where more snow falls than melts, and the lower lay"
PROMPT = "Name two rivers that flow through France."


def test_truncated_drops_marker_and_keeps_mention():
    markers = [
        "... [truncated, 9,120 chars total]",
        " [TRUNCATED]",
        "…(truncated)",
        "...<truncated>",
        "\n\n[Response truncated due to length]",
        "\n[Output was cut off]",
        "... [812 more characters]",
        "... [+1204 chars]",
        "... truncated",
        " [... 300 tokens truncated ...] and so the ice moves.",
        " [gekürzt]",
    ]
    dropped = [PARTIAL_ANSWER + marker for marker in markers]
    dropped += [f"<think>{PARTIAL_ANSWER}... [truncated]\n</think>They form from snow."]
    kept = [
        'The log ends in "[truncated]" when a line is too long.',
        "Long lines end in `... [truncated]`",
        "A [truncated] tag shows that text is missing.",
        "The tool appends the marker [truncated]",
        "It prints:\n```\nfirst line\n... [truncated]\n```",
        "The value is 3.14 (truncated)",
        "The value is 3.14 (truncated to two decimals).",
        "A frustum is a cone that has been truncated.",
        "Here is the essay (250 words)",
        "And then, slowly, the door opened...",
        make_row("It reads: disk fu... [truncated]", "Read this out: disk fu... [truncated]"),
    ]
    assert_drops("truncated", dropped, kept)


def test_prompt_echo_drops_copy_and_keeps_requested_repeat():
    sentence = "The train leaves at noon."
    dropped = [
        make_row(PROMPT, PROMPT),
        make_row(f'"{PROMPT.lower()}"', PROMPT),
        make_row(f"User: {PROMPT}", PROMPT),
        make_row(f"<think>They want rivers.</think>\n{PROMPT}", PROMPT),
        make_row(PROMPT, make_turns("s:Give correct answers.", "u:Hello", "a:Hi.", f"u:{PROMPT}")),
        *(
            make_row(text, text)
            for text in (
                "Define entropy.",
                "Warum ist der Himmel blau?",
                "天空为什么是蓝色的？",
                f"Translate into French: {sentence}",
            )
        ),
    ]
    instructions = [
        "s:Correct the grammar of each message.",
        "s:Translate each message into English.",
        "s:Wiederhole jede Nachricht.",
    ]
    kept = [
        *(
            make_row(sentence, make_turns(instruction, f"u:{sentence}"))
            for instruction in instructions
        ),
        make_row(sentence, make_turns("u:Proofread my next message.", "a:Ready.", f"u:{sentence}")),
        make_row(sentence, f"Repeat: {sentence}"),
        make_row(sentence, f"Fix: {sentence}"),
        make_row(sentence, "the train leaves at noon"),
        make_row("Repeat this sentence exactly.", "Repeat this sentence exactly."),
        make_row("Good morning!", "Good morning!"),
        make_row(f"{PROMPT} Loire, Seine.", PROMPT),
        make_row("Paris is in France.", "Is Paris in France?"),
    ]
    assert_drops("prompt_echo", dropped, kept)


def test_no_content_drops_filler_and_keeps_short_answer():
    dropped = ["...", "…", ". . .", ".", "---", "???", "**", '""', "```\n```", "[no response]"]
    dropped += ["[object Object]", "nan", "null", "<think>Hm.</think>\n..."]
    kept = ["42", "B", "👍", "No.", "None", "[]", ":)", ">", "π", "-1", "Well..."]
    kept += [
        make_row("?", "Which punctuation mark ends a question?"),
        make_row("... --- ...", "Write SOS in Morse code."),
        make_row("...", 'Reply with "..." and nothing else.'),
        make_row("undefined", "What is 1/0?"),
        make_row("null", "What does getElementById return for an unknown id?"),
        make_row(make_tool_call_turns("look", "{}")),
    ]
    assert_drops("no_content", dropped, kept)


def test_api_error_drops_error_text_and_keeps_explanation():
    dropped = [
        "Error: 503 Service Unavailable",
        "502 Bad Gateway",
        "HTTP Error 429: Too Many Requests",
        "Internal Server Error",
        "Request timed out.",
        "$ERROR$",
        "[ERROR] API call failed after 3 retries",
        "Error code: 400 - {'error': {'message': 'Invalid model', 'param': None}}",
        '{"error": {"message": "Rate limit reached", "type": "requests"}}',
        '{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}',
        "openai.RateLimitError: You exceeded your current quota.",
        "This model's maximum context length is 4097 tokens. However, you sent 5000 tokens.",
        "An error occurred while generating the response. Please try again later.",
        'Traceback (most recent call last):\n  File "a.py", line 1\nReadTimeout: timed out',
        "<html><head><title>504 Gateway Time-out</title></head></html>",
        f"{PARTIAL_ANSWER}\n\nError: connection reset by peer",
        make_row(
            "Error: 429 Too Many Requests", "Why does my loop give an error on the last item?"
        ),
        make_row(
            "Fine.", make_turns("u:Hello", "a:Error: 429 Too Many Requests", "u:How are you?")
        ),
    ]
    kept = [
        "Error 429 means that the client sent too many requests.",
        "Error: the second line divides by zero.",
        "Something went wrong in your third step: the sign flips.",
        "429",
        "500 people attended, so try again next year.",
        "You will see this line:\nError: 429 Too Many Requests",
        '{"status": "ok", "timeout": 30}',
        make_row("429 Too Many Requests", "Which status code signals rate limiting?"),
        make_row("Too Many Requests", "What is the reason phrase of 429?"),
        make_row(
            "Error: request timed out. Try again.", "Write an error message for a slow network."
        ),
        make_row("ERROR", "Is this INFO or ERROR? The disk is full."),
        make_row("Forbidden", "Give one word that is the opposite of allowed."),
        make_row("ZeroDivisionError: division by zero", "Run 1/0 in Python."),
        make_row(
            "An error occurred while fetching the weather. Please try again.",
            [
                *make_turns("u:Weather?"),
                *make_tool_call_turns("weather", "{}"),
                *make_turns('t:{"error": "timeout"}'),
            ],
        ),
    ]
    assert_drops("api_error", dropped, kept)


def test_truncated_drops_final_notice_and_keeps_parenthetical_remark():
    notices = [
        " (truncated)",
        "\n\n[Token limit reached]",
        "\n[Reply clipped]",
        " [MAX_TOKENS]",
        " <cut off>",
        "\n\n*[Generation stopped]*",
        "... Read more",
        "\n--- OUTPUT LIMIT EXCEEDED ---",
        "\n\nThe response was cut short.",
        " (finish_reason=length)",
        " [Antwort abgebrochen]",
    ]
    dropped = [PARTIAL_ANSWER + notice for notice in notices]
    dropped += [make_row("冰川由积雪形成，然后（以下省略）", "冰川是怎样形成的？")]
    kept = [
        "The ship vanished into the fog.\n\n(To be continued)",
        "ANNA: I never wanted to\n[She is interrupted by the bell]",
        "The paper proposes a new optimizer (details omitted)",
        "The film is too slow for me (its length exceeded three hours).",
        "The last line of the log is:\n[Token limit reached]",
        make_row(f"{PARTIAL_ANSWER} [Reply clipped]", "End your reply with [Reply clipped]"),
    ]
    assert_drops("truncated", dropped, kept)


def test_prompt_echo_drops_repeated_or_templated_copy_and_keeps_added_answer():
    templates = [
        "{0}\n{0}\n{0}",
        "### Instruction:\n{0}\n\n### Response:",
        "Below is an instruction that describes a task. Write a response that appropriately "
        "completes the request.\n\n### Instruction:\n{0}\n\n### Response:",
        "Q: {0}\nA:\nQ: {0}\nA:",
        "**Frage:** {0}\n\n**Antwort:**",
        "<question>{0}</question>",
        'You asked: "{0}"',
        "<think>They want rivers.</think>{0} {0}",
    ]
    system_prompt = "You are a geography tutor for children."
    dropped = [make_row(template.format(PROMPT), PROMPT) for template in templates]
    dropped += [
        make_row(f"{system_prompt}\n{PROMPT}", make_turns(f"s:{system_prompt}", f"u:{PROMPT}"))
    ]
    kept = [
        make_row(f"Q: {PROMPT}\nA: {answer}", PROMPT) for answer in ("Loire, Seine", "A", "2", "👍")
    ]
    kept += [
        make_row(f"{PROMPT}\n{PROMPT}", make_turns("s:Repeat each message twice.", f"u:{PROMPT}"))
    ]
    assert_drops("prompt_echo", dropped, kept)


def test_no_content_drops_missing_value_and_keeps_it_as_answer_to_question():
    dropped = ["#REF!", "#N/A", "<NA>", "[BLOCKED]", "(no text returned)", "{{ completion }}"]
    dropped += ["Loading...", make_row("None", "Explain how glaciers form.")]
    kept = [
        make_row("#NAME?", "What does Excel show for a misspelled function?"),
        make_row("N/A", "Extract the year of birth: He lives in Rome."),
        make_row("None", "Which of these are mammals: trout, eagle?"),
    ]
    assert_drops("no_content", dropped, kept)


def test_api_error_drops_unknown_format_when_unrelated_to_prompt():
    errors = [
        "KeyError: 'choices'",
        "list index out of range",
        "Error: model 'tiny' not found",
        "Validation error: `max_new_tokens` must be at least 1",
        "403 Your API key was revoked.",
        "Your balance is too low to use the API.",
        "Server disconnected without sending a response.",
        "Sorry, I'm having trouble connecting. Please try again.",
        "Es ist ein Fehler aufgetreten. Bitte versuche es erneut.",
        "Erreur interne du serveur.",
        "No se pudo conectar con el servidor.",
        "Ошибка: превышен лимит запросов.",
        "服务器繁忙，请稍后再试。",
        "エラーが発生しました。もう一度お試しください。",
    ]
    answer_by_prompt = {
        "Why was the bonus cancelled?": "Failed to meet the sales quota.",
        "Name a downside of free hosting.": "Requests are blocked once the quota is exceeded.",
        "What does int('x') give?": "ValueError: invalid literal for int()",
        "Write a notice for a ticket machine.": "Service unavailable. Please try again later.",
        "Why does my script crash?": "Your API key is invalid.",
        "Can you book a flight?": "I'm unable to process that request.",
        "How do neural nets learn?": "They adjust the model to reduce output error.",
        "Is the museum open?": "No, it is closed. Please check back on Tuesday.",
        "Finde den Fehler: Ich habe gegangen.": "Fehler: Es heißt „Ich bin gegangen“.",
        "把这句话翻译成中文: Server busy, try later.": "服务器繁忙，请稍后再试。",
    }
    kept = [make_row(answer, prompt) for prompt, answer in answer_by_prompt.items()]
    assert_drops("api_error", [make_row(error, PROMPT) for error in errors], kept)


BROKEN_ANSWERS = {
    "truncated": f"{PARTIAL_ANSWER}... [truncated]",
    "prompt_echo": make_random_text("prompt_echo"),
    "no_content": "...",
    "api_error": "Error: 503 Service Unavailable",
}


@pytest.mark.parametrize(("reason", "answer"), BROKEN_ANSWERS.items())
def test_broken_answer_is_kept_when_rejected_or_skipped(reason, answer):
    assert get_drop_reasons(
        [make_row("The Loire.", make_random_text(reason), rejected=answer)]
    ) == [None]
    assert get_drop_reasons([make_row(answer, make_random_text(reason))], skip=[reason]) == [None]


def test_broken_answer_is_dropped_when_generated(project, server):
    replies = {make_random_text(reason): answer for reason, answer in BROKEN_ANSWERS.items()}
    server.serve(project, "writer", lambda body: replies.get(get_prompt(body), "42"))
    project.add_source("data", [make_pair(name) for name in [*BROKEN_ANSWERS, "valid"]])
    project.add_release({"made": {"sources": ["data"], "generate": {"answer": "writer"}}}, "sft")
    assert project.build().get_drop_reasons() == {
        reason: f"filter/{reason}" for reason in BROKEN_ANSWERS
    }
