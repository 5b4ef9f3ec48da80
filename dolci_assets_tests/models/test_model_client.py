"""ModelClient against a scripted server and batch files."""

import asyncio
import json
from contextlib import closing, suppress
from pathlib import Path

import pytest
from aiohttp import web
from pydantic import ValidationError

from dolci_assets.config.models import ModelConfig
from dolci_assets.config.project import Project
from dolci_assets.errors import InputError, PendingResponsesError
from dolci_assets.models.batch_requests import format_run_command
from dolci_assets.models.judge import Judge
from dolci_assets.models.model_client import ModelClient, ResponsePendingError, gather_all
from dolci_assets.models.request import build_request
from dolci_assets.models.response_store import ResponseStore
from dolci_assets.models.server_errors import find_unsupported_parameter, is_output_limit_error
from dolci_assets.sources.candidate import Candidate
from dolci_assets.sources.pinning import PinResolver
from dolci_assets_tests.support.fake_model_server import make_completion
from dolci_assets_tests.support.project_builder import make_random_text

LENGTH_ERRORS = [
    "This model's maximum context length is {context} tokens. However, you requested {output} "
    "output tokens and your prompt contains at least {input} input tokens.",
    "This model's maximum context length is {context} tokens. However, you requested 99999 tokens "
    "({input} in the messages, {output} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {output}. This model's maximum context "
    "length is {context} tokens and your request has {input} input tokens.",
    "Requested token count exceeds the model's maximum context length of {context} tokens. You "
    "requested a total of 99999 tokens: {input} tokens from the input messages and {output} tokens "
    "for the completion.",
]
FULL_CONTEXT_ERRORS = [
    LENGTH_ERRORS[0].format(context=4096, output=4096, input=1),
    "This model's maximum context length is 4096 tokens.",
    "The request exceeds the context window.",
]
TEMPERATURE_ERROR = "Unsupported value: 'temperature' does not support 0 with this model."
GREEDY = {"temperature": 0}


def make_error(message):
    return web.json_response({"error": {"message": message}}, status=400)


def make_messages(index):
    return [("user", make_random_text(index), None, None)]


def open_client(project):
    project_directory = project.add_source("data", [{"prompt": "Unused."}], "prompts").save()
    loaded_project = Project.open(project_directory)
    (loaded_project.store_directory / "tmp/requests.sqlite").unlink(missing_ok=True)
    return closing(ModelClient(loaded_project, PinResolver(loaded_project)))


def request_all(project, indexes=range(3), **arguments):
    """Return the completions of model `m`, or the message of the build's error."""
    with open_client(project) as client:
        requests = (client.request_completion("m", make_messages(i), **arguments) for i in indexes)
        with suppress(ResponsePendingError):
            return client.run_async(lambda: gather_all(*requests))
        return str(client.write_pending_batches())


def read_batches(project):
    paths = sorted(project.root.glob("batches/*.requests.jsonl"))
    return {path: list(map(json.loads, path.read_text().splitlines())) for path in paths}


def run_batches(project, find_error=lambda body: None):
    for path, requests in read_batches(project).items():
        results = [
            {"custom_id": request["custom_id"]}
            | (
                {"error": {"message": error}}
                if (error := find_error(request["body"]))
                else {"response": {"body": make_completion("Yes.")}}
            )
            for request in requests
        ]
        results_path = path.with_name(path.name.replace("requests", "results"))
        results_path.write_text("\n".join(map(json.dumps, results)))


@pytest.mark.parametrize("template", LENGTH_ERRORS)
@pytest.mark.parametrize(
    ("context", "output", "prompt", "expected"),
    [
        (4096, 4096, 20, True),
        (4096, 4000, 97, True),
        (32768, 30000, 2769, True),
        (4096, 4000, 9000, False),
        (4096, 4096, 9000, False),
        (4096, 2048, 2049, False),
        (40960, 32768, 8193, False),
        (1024, 48, 977, False),
    ],
)
def test_is_output_limit_error_compares_token_counts(template, context, output, prompt, expected):
    message = template.format(context=context, output=output, input=prompt)
    assert is_output_limit_error(message) is expected


def test_build_stops_early_and_resumes_when_context_equals_max_tokens(project, server, caplog):
    settings = {"sampling": {"max_tokens": 4096}, "concurrency": 4}
    server.serve(project, "m", lambda body: make_error(FULL_CONTEXT_ERRORS[0]), **settings)
    project.add_source(
        "data", [{"prompt": make_random_text(index)} for index in range(60)], "prompts"
    )
    project.add_release(
        {"core": {"sources": ["data"], "generate": {"answer": "m"}}}, "sft", size=30
    )
    with pytest.raises(PendingResponsesError, match=r"`models.m.sampling.max_tokens` \(4096\)"):
        project.build()
    assert len(server.requests) <= 4
    server.scripts["m"] = make_random_text
    assert (len(project.build().read_rows()), project.get_drop_reasons()) == (30, {})
    assert "Restore it" not in caplog.text
    (project.root / "dolci.responses.sqlite").unlink()
    project.build()
    assert "Restore it" in caplog.text


@pytest.mark.parametrize("message", FULL_CONTEXT_ERRORS)
def test_client_stores_no_response_when_max_tokens_fills_context(project, server, message):
    server.serve(project, "m", lambda body: make_error(message), sampling={"max_tokens": 4096})
    assert "sampling.max_tokens" in request_all(project)
    with closing(ResponseStore(project.root / "dolci.responses.sqlite")) as store:
        assert not store.has_responses()


@pytest.mark.parametrize("message", FULL_CONTEXT_ERRORS)
def test_batch_is_requested_again_when_max_tokens_fills_context(project, server, message):
    server.serve(project, "m", None, base_url=None, sampling={"max_tokens": 4096})
    request_all(project)
    run_batches(project, lambda body: message)
    assert "sampling.max_tokens" in request_all(project)
    run_batches(project)
    assert [result.answer for result in request_all(project)] == ["Yes."] * 3


def test_client_resends_stored_length_error_only_when_max_tokens_caused_it(project, server):
    server.serve(project, "m", lambda body: "Yes.", sampling={"max_tokens": 4096})
    config = ModelConfig(**project.settings["models"]["m"])
    details = [*FULL_CONTEXT_ERRORS, LENGTH_ERRORS[0].format(context=9000, output=4096, input=7000)]
    with closing(ResponseStore(project.root / "dolci.responses.sqlite")) as store:
        for index, detail in enumerate(details):
            key = build_request(config, make_messages(index)).key
            store.save_response(key, {"error": "prompt_too_long", "detail": detail})
    for _ in range(2):
        assert [result.answer for result in request_all(project, range(4))] == ["Yes."] * 3 + [""]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (TEMPERATURE_ERROR, "temperature"),
        ("Unsupported parameter: 'top_p' is not supported with this model.", "top_p"),
        ("`temperature` is deprecated for this model.", "temperature"),
        ('Invalid JSON payload received. Unknown name "seed"', "seed"),
        ("invalid role in {'content': 'the temperature of a seed', 'temperature': 0}", None),
    ],
)
def test_find_unsupported_parameter_parses_error(message, expected):
    assert find_unsupported_parameter(message) == expected


def test_client_omits_rejected_temperature_and_keeps_request_key(project, server):
    script = lambda body: make_error(TEMPERATURE_ERROR) if "temperature" in body else "Yes."
    server.serve(project, "m", script, concurrency=1)
    for _ in range(2):
        assert [result.answer for result in request_all(project, sampling=GREEDY)] == ["Yes."] * 3
    assert len(server.requests) == 4

    server.serve(project, "m", script, concurrency=1, sampling={"temperature": 0.5})
    assert "rejects `models.m.sampling.temperature`" in request_all(project)
    assert len(server.requests) == 5


def test_batches_omit_rejected_temperature_in_all_later_rounds(project, server):
    server.serve(project, "m", None, base_url=None)
    for indexes, round_count in [(range(3), 2), (range(6), 1)]:
        for _ in range(round_count):
            assert "vllm run-batch" in request_all(project, indexes, sampling=GREEDY)
            run_batches(project, lambda body: "temperature" in body and TEMPERATURE_ERROR)
        assert {result.answer for result in request_all(project, indexes, sampling=GREEDY)} == {
            "Yes."
        }


def test_batch_files_are_split_by_estimated_tokens(project, server):
    for settings, expected_sizes in [({}, [10]), ({"max_batch_tokens": 4500}, [2, 4, 4])]:
        server.serve(project, "m", None, base_url=None, sampling={"max_tokens": 1000}, **settings)
        request_all(project, range(10))
        assert sorted(map(len, read_batches(project).values())) == expected_sizes


def test_unrun_batch_file_is_kept_unless_it_has_invalid_line(project, server):
    server.serve(project, "m", None, base_url=None)
    request_all(project, range(3))
    (path,) = read_batches(project)
    request_all(project, range(3, 5))
    assert path.exists()
    path.write_text(path.read_text().replace('"seed"', '"tools": [7], "seed"'))
    request_all(project, range(3, 5))
    assert not path.exists()


@pytest.mark.parametrize("parameters", [[], "", "[]", '{"type": "object", "properties": {}}'])
def test_build_request_converts_tool_parameters_to_object(parameters):
    tools = json.dumps([{"name": "get_time", "parameters": parameters}])
    (tool,) = json.loads(build_request(ModelConfig(model="m"), make_messages(0), tools).body)[
        "tools"
    ]
    assert tool["function"]["parameters"] == {"type": "object", "properties": {}}


def test_request_key_is_unchanged_when_tool_parameters_are_converted():
    tools = '[{"name": "f", "parameters": []}]'
    request = build_request(ModelConfig(model="m"), [("user", "Hi", None, None)], tools)
    assert request.key.hex() == "9351ee45004bbed8db4dd06404c3f608"


@pytest.mark.parametrize(
    "tool", ["get_time", {"description": "No name"}, {"name": "f", "parameters": [{"name": "x"}]}]
)
def test_client_writes_no_request_when_tool_is_invalid(project, server, tool):
    server.serve(project, "m", None, base_url=None)
    (result,) = request_all(project, [0], tools=json.dumps([tool]))
    assert result.error.code == "invalid_request"
    assert "tools[0].function" in result.error.detail


@pytest.mark.parametrize("sampling", [{"temperature": "low"}, {"max_tokens": "4k"}, {"stop": [1]}])
def test_model_config_rejects_sampling_value_of_wrong_type(sampling):
    with pytest.raises(ValidationError, match="must be"):
        ModelConfig(model="m", sampling=sampling)


@pytest.mark.parametrize(
    ("revision", "expected"),
    [("0123abcd" * 5, True), ("9cf6905", True), ("run 7, step 200", False), ("20260101", False)],
)
def test_run_command_has_revision_only_when_it_is_commit_hash(revision, expected):
    command = format_run_command(
        ModelConfig(model="m", revision=revision), Path("a.requests.jsonl")
    )
    assert ("--revision" in command) is expected


def test_request_key_is_stable():
    model = ModelConfig(model="m", revision="r", sampling={"temperature": 1.0}, concurrency=3)
    messages = [("user", "Grüß dich", None, None)]
    request = build_request(model, messages, '[{"name": "f"}]', sample_index=2)
    assert request.key.hex() == "59b88b47cb359c53a5b7e78a99fdcffd"


def test_client_sends_api_key_only_when_configured(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-meant-for-another")
    request_all(server.serve(project, "m", make_random_text))
    assert server.keys == {None}
    with pytest.raises(InputError, match="UNSET_KEY"):
        request_all(server.serve(project, "m", make_random_text, api_key_env="UNSET_KEY"), [3])


@pytest.mark.parametrize("budget", [{"calls": 5}, {"tokens": 150}])
def test_client_stops_at_budget(project, server, budget):
    server.serve(project, "m", make_random_text, concurrency=1).settings["budget"] = budget
    assert "5 calls and 150 tokens" in request_all(project, range(20))
    assert len(server.requests) == 5


@pytest.mark.parametrize("concurrency", [1, 2, 5, 64])
def test_client_commits_every_response_when_group_is_not_full(project, server, concurrency):
    server.serve(project, "m", make_random_text, concurrency=concurrency)
    indexes = [*range(11), 0, 10]
    assert request_all(project, indexes) == request_all(project, indexes)
    assert len(server.requests) == 11


def test_client_commits_queued_response_when_job_is_cancelled(project, server, monkeypatch):
    server.serve(project, "m", make_random_text, concurrency=64)
    with open_client(project) as client:
        monkeypatch.setattr(client._committer, "_delay", 600)

        async def fail_before_commit():
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(client.request_completion("m", make_messages(0)))
                while not client.usage_totals["tokens"]:
                    await asyncio.sleep(0.001)
                assert not client.response_store.has_responses()
                raise InputError("Another row failed.")

        with pytest.raises(InputError, match="Another row"):
            client.run_async(fail_before_commit)
        assert client.response_store.has_responses()
        client.run_async(lambda: client.request_completion("m", make_messages(1)))
    assert len(request_all(project, range(2))) == len(server.requests) == 2


@pytest.mark.parametrize(
    ("answer", "stored_key"),
    [
        ("Paris.", "723ee1c8110ef45c88e68e1c75445401"),
        ("<think>Hm.</think>Paris.", "723ee1c8110ef45c88e68e1c75445401"),
        ("<THINKING>\nHm.\n</THINKING>\n\nParis.", "723ee1c8110ef45c88e68e1c75445401"),
        ("<reasoning>Hm.</reasoning>Paris.", "723ee1c8110ef45c88e68e1c75445401"),
        ("Hm.\n</think>\n\nParis.", "723ee1c8110ef45c88e68e1c75445401"),
        ("<think>Hm.", "2530a2c69bbb187c14d30abb7405cb56"),
        ("<thinking>Hm.", "2530a2c69bbb187c14d30abb7405cb56"),
        ("See <thinking>x</thinking>.", "0462b9e3ba43a6841bfa91701d7b6c64"),
        ("<think>Hm.</think>`.env` has it.", "8fda5afc543f2d530766136b3fee0f09"),
    ],
)
def test_judge_finds_response_stored_by_earlier_version(project, answer, stored_key):
    """The keys were computed by commit 9cf6905."""
    project.settings["models"] = {"m": {"model": "m"}}
    candidate = Candidate([("user", "Where?", None, None)])
    with open_client(project) as client:
        response = {"message": {"content": "7"}, "finish_reason": "stop"}
        client.response_store.save_response(bytes.fromhex(stored_key), response)
        turns = [("assistant", answer, None, None)]
        score = client.run_async(lambda: Judge(client, "m").score_answer(candidate, "en", turns))
    assert score.value == 7
