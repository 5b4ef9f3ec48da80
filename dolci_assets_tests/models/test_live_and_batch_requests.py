"""Server failures, killed builds and batch files must all result in the same release."""

import asyncio
import json
import random
import shutil
import signal
import sqlite3
import threading
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from aiohttp import web

from dolci_assets.errors import PendingResponsesError
from dolci_assets.models import completion as completion_module
from dolci_assets.text.reasoning import ReasoningTrace
from dolci_assets_tests.support.cli_process import CliProcess
from dolci_assets_tests.support.fake_model_server import (
    FakeModelServer,
    get_prompt,
    make_completion,
)
from dolci_assets_tests.support.project_builder import ProjectBuilder, make_random_text

RELEASE_SIZE = 40


def complete_request(body):
    """A third of the weak model's completions are cut off, so that the mix needs several rounds."""
    text = make_random_text([body["model"], get_prompt(body)])
    return make_completion(
        text, "length" if body["model"] == "small" and len(text) % 3 == 0 else "stop"
    )


def configure_project(
    project, server, script=complete_request, size=RELEASE_SIZE, **model_settings
):
    for name in ("big", "small"):
        server.serve(project, name, script, **model_settings)
    project.add_source(
        "data", [{"id": n, "prompt": make_random_text(n)} for n in range(120)], "prompts"
    )
    component = {"sources": ["data"], "generate": {"chosen": "big", "rejected": "small"}}
    return project.add_release({"delta": component}, size=size)


class Baseline(NamedTuple):
    release: dict[str, bytes]
    request_count: int
    project_directory: Path


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    """A build without failures."""
    with FakeModelServer() as server:
        project = configure_project(ProjectBuilder(tmp_path_factory.mktemp("baseline")), server)
        return Baseline(project.build().read_release_bytes(), len(server.requests), project.root)


def interrupt_build(project, event, signal_number):
    """Start `dolci build`, signal it once `event` is set, and return its result."""
    process = CliProcess(["build", "--project", project.save()], project.root.parent)
    is_set = event.wait(120)
    process.send_signal_after(0, signal_number)
    result = process.wait_for_exit()
    assert is_set, result
    return result


def count_repeated_requests(server):
    return len(server.requests) - len({json.dumps(body) for body in server.requests})


def test_build_reuses_responses_unless_revision_or_sampling_changes(project, server, baseline):
    shutil.copy(baseline.project_directory / "dolci.responses.sqlite", project.root)
    configure_project(project, server, concurrency=3).build()
    assert (project.read_release_bytes(), server.requests) == (baseline.release, [])
    configure_project(project, server, revision="r2").build()
    configure_project(project, server, sampling={"temperature": 0.5}).build()
    assert len(server.requests) == 2 * baseline.request_count


def test_build_parses_stored_responses_again_when_parser_changes(
    project, server, baseline, monkeypatch
):
    shutil.copy(baseline.project_directory / "dolci.responses.sqlite", project.root)
    monkeypatch.setattr(
        completion_module, "parse_reasoning_trace", lambda text: ReasoningTrace(text.upper())
    )
    rows = configure_project(project, server).build().read_rows()
    assert (rows[0]["chosen"][0]["content"].isupper(), server.requests) == (True, [])


def make_faulty_script(seed, failure_probability=0.3):
    rng = random.Random(seed)

    async def script(body):
        await asyncio.sleep(rng.random() / 50)
        fault_index = rng.randrange(7) if rng.random() < failure_probability else None
        if fault_index == 0:
            await asyncio.sleep(2)
        return {
            1: web.Response(status=429, headers={"retry-after-ms": "5"}),
            2: web.Response(status=503, text="loading", headers={"retry-after-ms": "5"}),
            3: None,
            4: web.Response(text="<html>proxy</html>"),
            5: {"choices": []},
            6: make_completion("Broken o", "abort"),
        }.get(fault_index, complete_request(body))

    return script


def test_build_is_reproducible_when_server_fails_and_process_is_killed(project, server, baseline):
    script, should_kill = make_faulty_script(0), threading.Event()

    def count_and_respond(body):
        if len(server.requests) >= RELEASE_SIZE:
            should_kill.set()
        return script(body)

    configure_project(project, server, count_and_respond, retries=12, timeout=1, concurrency=8)
    interrupt_build(project, should_kill, signal.SIGKILL)
    assert project.build().read_release_bytes() == baseline.release


def test_build_repeats_only_in_flight_requests_when_killed(project, server, baseline):
    is_blocked = threading.Event()

    async def script(body):
        if len(server.requests) > 50 and not is_blocked.is_set():
            await asyncio.sleep(1)
            is_blocked.set()
            await asyncio.sleep(60)
        return complete_request(body)

    configure_project(project, server, script, concurrency=2)
    interrupt_build(project, is_blocked, signal.SIGKILL)
    copy_path = shutil.copy(project.root / "dolci.responses.sqlite", project.root / "copy.sqlite")
    with closing(sqlite3.connect(copy_path)) as db:
        assert db.execute("SELECT count(*) FROM responses").fetchone() == (50,)
    assert project.build().read_release_bytes() == baseline.release
    assert 0 < count_repeated_requests(server) <= 4


def test_failed_request_drops_row_only_after_skip_failed(project, server, command):
    error_response = web.json_response({"error": {"message": "bad template"}}, status=400)
    script = lambda body: (
        error_response
        if get_prompt(body) == make_random_text(7) and body["model"] == "big"
        else make_random_text(body)
    )
    with pytest.raises(
        PendingResponsesError, match="1 requests failed, the first with: status 400: bad template"
    ):
        configure_project(project, server, script, size="all").build()
    assert "Skipped 1 " in command("responses", "skip-failed", cwd=project.root).stdout
    assert project.build().get_drop_reasons() == {"7": "generate/request_failed"}
    assert command("responses", "retry", cwd=project.root).returncode == 0
    assert (
        configure_project(project, server, make_random_text, size="all").build().get_drop_reasons()
        == {}
    )
    assert count_repeated_requests(server) == 1


def test_build_drops_prompt_when_it_exceeds_context(project, server):
    errors = [
        {"error": {"message": "This model's maximum context length is 4096 tokens."}},
        {"message": "The input (9000 tokens) is longer than the model's context length (4096)."},
        {"error": {"message": "the request exceeds the available context size, try increasing it"}},
    ]
    error_by_prompt = {make_random_text(index): error for index, error in enumerate(errors)}

    def script(body):
        error = error_by_prompt.get(get_prompt(body))
        return web.json_response(error, status=400) if error else make_random_text(body)

    drop_reasons = configure_project(project, server, script, "all").build().get_drop_reasons()
    assert drop_reasons == dict.fromkeys("012", "generate/prompt_too_long")


def test_build_stops_and_redacts_api_key_when_unauthorized(project, server, command, monkeypatch):
    api_key = "sk-0123456789abcdef"
    monkeypatch.setenv("MY_KEY", api_key)
    script = lambda body: web.json_response({"error": f"wrong key {api_key}"}, status=401)
    project_directory = configure_project(
        project, server, script, api_key_env="MY_KEY", concurrency=2
    ).save()
    result = command("build", cwd=project_directory)
    assert (result.returncode, server.keys) == (3, {f"Bearer {api_key}"})
    assert "status 401" in result.stderr
    assert len(server.requests) <= 4
    contents = [path.read_bytes() for path in project_directory.rglob("*") if path.is_file()]
    assert not [item for item in [*contents, result.stderr.encode()] if api_key.encode() in item]


def test_build_stops_at_budget_and_resumes(project, server, baseline):
    configure_project(project, server).settings["budget"] = {"calls": 50}
    with pytest.raises(PendingResponsesError, match="budget"):
        project.build()
    assert len(server.requests) == 50
    project.settings["budget"] = {}
    assert project.build().read_release_bytes() == baseline.release
    assert len(server.requests) == baseline.request_count


def read_batch_requests(project):
    return {
        path: path.read_text().splitlines()
        for path in project.root.glob("batches/*.requests.jsonl")
    }


def make_result(line):
    request = json.loads(line)
    assert (request["method"], request["url"]) == ("POST", "/v1/chat/completions")
    response = {"status_code": 200, "body": complete_request(request["body"])}
    return {"id": "x", "custom_id": request["custom_id"], "response": response, "error": None}


def run_batches(project, corrupt_results=list):
    """Write a result file for each batch, and return the request count."""
    batches = read_batch_requests(project)
    for path, lines in batches.items():
        results = "\n".join(map(json.dumps, corrupt_results(list(map(make_result, lines)))))
        path.with_name(path.name.replace("requests", "results")).write_text(results)
    return sum(map(len, batches.values()))


def test_batch_build_matches_live_build_in_two_rounds(project, server, baseline):
    configure_project(project, server, base_url=None)
    with pytest.raises(PendingResponsesError) as error_info:
        project.build()
    assert str(error_info.value).count("vllm run-batch --model") == 2
    first_requests = read_batch_requests(project)
    with pytest.raises(PendingResponsesError):
        project.build()
    assert read_batch_requests(project) == first_requests
    assert run_batches(project) == 2 * RELEASE_SIZE
    with pytest.raises(PendingResponsesError):
        project.build()
    assert run_batches(project) < 2 * RELEASE_SIZE
    assert project.build().read_release_bytes() == baseline.release
    assert not server.requests


def test_batch_import_handles_partial_shuffled_repeated_and_failed_results(
    project, server, baseline
):
    rng, success_counts = random.Random(0), Counter()

    def count_successes(results):
        success_counts.update(result["custom_id"] for result in results)
        return results

    def corrupt_results(results):
        rng.shuffle(results)
        missing_count = len(results) // 3
        successes, failed = results[missing_count:], results[: missing_count // 2]
        errors = [item | {"response": None, "error": {"message": "node lost"}} for item in failed]
        return [*count_successes(successes), *errors, *successes[:3], "not a result"]

    configure_project(project, server, base_url=None)
    for round_index in range(6):
        with suppress(PendingResponsesError):
            project.build()
            break
        run_batches(project, corrupt_results if round_index < 2 else count_successes)
    assert project.read_release_bytes() == baseline.release
    assert set(success_counts.values()) == {1}


def test_releases_share_batch_without_repeating_queued_requests(project, server, command):
    mix = configure_project(project, server, base_url=None).settings["releases"]["main"]["mix"]
    project.add_release(mix, size=RELEASE_SIZE + 5, name="larger").add_release(
        kind="rl", name="prompts"
    )
    assert "Release 'prompts' is published" in command("build", cwd=project.save()).stderr
    assert sorted(map(len, read_batch_requests(project).values())) == [RELEASE_SIZE + 5] * 2
    assert project.query_warehouse("SELECT DISTINCT release FROM ledger") == [("prompts",)]
    assert (
        command("build", cwd=project.add_release(mix, size=RELEASE_SIZE + 12).save()).returncode
        == 3
    )
    assert sorted(map(len, read_batch_requests(project).values())) == [
        7,
        7,
        RELEASE_SIZE + 5,
        RELEASE_SIZE + 5,
    ]


def test_responses_import_reads_bom_and_crlf(project, server, command, tmp_path):
    with pytest.raises(PendingResponsesError):
        configure_project(project, server, size=3, base_url=None).build()
    lines = [line for batch in read_batch_requests(project).values() for line in batch]
    results = [
        json.dumps(make_result(line) | {"note": "a\u2028b"}, ensure_ascii=False) for line in lines
    ]
    (tmp_path / "done.jsonl").write_bytes("\r\n\r\n".join(results).encode("utf-8-sig"))
    assert (
        "6 new" in command("responses", "import", tmp_path / "done.jsonl", cwd=project.root).stdout
    )
    result = command(
        "responses", "import", next(iter(read_batch_requests(project))), cwd=project.root
    )
    assert (result.returncode, "holds no results" in result.stderr) == (2, True)


def test_build_exits_on_sigint_while_waiting_for_server(project, server):
    has_request = threading.Event()

    async def block_forever(body):
        has_request.set()
        await asyncio.sleep(600)

    configure_project(project, server, block_forever)
    exit_status, output = interrupt_build(project, has_request, signal.SIGINT)
    assert (exit_status, "Traceback" in output) == (130, False), output
