"""Unit tests of the responses that OpenAI, vLLM, SGLang and llama.cpp send."""

import asyncio
import time

import pytest
from aiohttp import web

from dolci_assets.config.models import ModelConfig
from dolci_assets.models.completion import parse_completion, parse_response
from dolci_assets.models.http_client import HttpModelClient
from dolci_assets.models.request import build_request
from dolci_assets.models.server_errors import RequestError
from dolci_assets_tests.support.fake_model_server import (
    FakeModelServer,
    get_prompt,
    make_completion,
)

RETRY_IMMEDIATELY = {"Retry-After-Ms": "1"}


def parse_message(*content, **message):
    return parse_completion(parse_response(200, make_completion(*content, **message)))


@pytest.mark.parametrize("finish_reason", ["length", "repetition", "model_length", "yet_unknown"])
def test_parse_completion_reports_cut_off_when_server_truncates(finish_reason):
    assert parse_message("It is", finish_reason).error.code == "cut_off"


@pytest.mark.parametrize("finish_reason", ["stop", "STOP", "eos_token", None])
def test_parse_completion_accepts_complete_finish_reasons(finish_reason):
    assert parse_message("It is.", finish_reason) == ("It is.", "", None, None)


def test_parse_completion_rejects_second_trace():
    completion = parse_message("End it with </think> as usual.", reasoning="Hm.")
    assert completion.error.code == "malformed_reply"
    assert parse_message("<think>Hm.</think>So.", reasoning_content="Hm.")[:2] == ("So.", "Hm.")


def test_parse_completion_reads_inline_trace_when_field_is_empty():
    assert parse_message("<think>Hm.</think>So.", reasoning="") == ("So.", "Hm.", None, None)


def test_parse_response_raises_when_max_tokens_exceeds_context():
    with pytest.raises(RequestError, match="max_tokens"):
        parse_response(400, {"error": "max_tokens=9000 cannot be greater than max_model_len=4096."})
    message = "The decoder prompt (length 9000) is longer than the maximum model length of 4096."
    assert parse_response(400, {"error": message})["error"] == "prompt_too_long"


@pytest.fixture
def send_prompts(server):
    """Send prompts sequentially. Return each answer or error, and `is_down`."""

    def send_sequentially(script, prompts, **settings):
        server.scripts["m"] = script
        model = ModelConfig(**{"model": "m", "base_url": server.url, "retries": 2} | settings)

        async def send_prompt(client, prompt):
            request = build_request(model, [("user", prompt, None, None)])
            try:
                return parse_completion(await client.send_request(request.body)).answer
            except RequestError as error:
                return str(error)

        async def send_all():
            client = HttpModelClient("m", model)
            try:
                return [await send_prompt(client, prompt) for prompt in prompts], client.is_down
            finally:
                await client.close()

        return asyncio.run(send_all())

    return send_sequentially


@pytest.mark.parametrize(
    ("status", "expected_attempts"), [(200, 3), (429, 3), (503, 3), (400, 1), (404, 1)]
)
def test_http_client_retries_only_retryable_statuses(
    send_prompts, server, status, expected_attempts
):
    send_prompts(
        lambda body: web.Response(status=status, text="No.", headers=RETRY_IMMEDIATELY), ["Hi"]
    )
    assert len(server.requests) == expected_attempts


def test_http_client_retries_rate_limit_while_other_requests_succeed(send_prompts, server):
    script = lambda body: (
        web.Response(status=429, headers=RETRY_IMMEDIATELY)
        if 1 < len(server.requests) < 9
        else get_prompt(body)
    )
    assert send_prompts(script, ["One", "Two"]) == (["One", "Two"], False)


@pytest.mark.parametrize(("seconds", "expected_attempts"), [(0.05, 3), (3600, 1)])
def test_http_client_respects_retry_after(send_prompts, server, seconds, expected_attempts):
    start_time, headers = time.monotonic(), {"Retry-After": str(seconds)}
    send_prompts(lambda body: web.Response(status=429, headers=headers), ["Hi"])
    assert len(server.requests) == expected_attempts
    assert time.monotonic() - start_time >= seconds * (expected_attempts - 1)


@pytest.mark.parametrize(("status", "is_down"), [(400, False), (500, True)])
def test_http_client_stays_up_when_only_some_prompts_are_rejected(send_prompts, status, is_down):
    assert (
        send_prompts(lambda body: web.Response(status=status), ["Hi"] * 20, retries=0)[1] == is_down
    )


@pytest.mark.parametrize("removed_prefix", ["", "http://"])
def test_http_client_uses_environment_proxy_unless_exempt(
    send_prompts, monkeypatch, removed_prefix
):
    proxy = FakeModelServer()
    proxy.scripts["m"] = lambda body: "By proxy."
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1").removeprefix(removed_prefix))
    answers = []
    for no_proxy in ("", "127.0.0.1"):
        monkeypatch.setenv("no_proxy", no_proxy)
        answers += send_prompts(lambda body: "Direct.", ["Hi"])[0]
    proxy.stop()
    assert answers == ["By proxy.", "Direct."]
