"""Measure dolci's model client, distilabel and Bespoke Curator against one fake server."""

import argparse
import asyncio
import json
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from dolci_assets_tests.benchmarks.context import DOLCI_COMMAND, JOBS_DIRECTORY
from dolci_assets_tests.benchmarks.peers import install_peer
from dolci_assets_tests.support.fake_model_server import (
    FakeModelServer,
    get_prompt,
    make_completion,
)
from dolci_assets_tests.support.project_builder import ProjectBuilder, make_random_text
from dolci_assets_tests.support.resource_usage import measure_command

SLOT_COUNT = 256
MIN_LATENCY_SECONDS = 0.01
DOLCI_CLIENTS = ["dolci", "dolci build"]
REQUIREMENTS_BY_PEER = {
    "distilabel": ["distilabel[openai]==1.5.3", "requests"],
    "curator": ["bespokelabs-curator==0.1.31"],
}
OFFLINE_ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "TELEMETRY_ENABLED": "false",
    "CURATOR_VIEWER": "0",
    "CURATOR_DISABLE_RICH_DISPLAY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


class LatencySimulator:
    """A server script in which each request occupies a slot for a log-normal duration."""

    def __init__(self, mean_latency):
        self.intervals = []
        self._mean_latency, self._rng = mean_latency, random.Random(0)
        self._semaphore = asyncio.Semaphore(SLOT_COUNT)

    async def __call__(self, body):
        if not body["messages"]:  # Curator sends an empty request to read the rate limits
            return {}
        async with self._semaphore:
            start_time = time.perf_counter()
            await asyncio.sleep(self._mean_latency * self._rng.lognormvariate(-0.5, 1))
            self.intervals.append((start_time, time.perf_counter()))
        usage = {"prompt_tokens": 40, "completion_tokens": 200, "total_tokens": 240}
        metadata = {"id": "r", "object": "chat.completion", "created": 0, "model": "m"}
        completion = make_completion(make_random_text(get_prompt(body), 150))
        return completion | metadata | {"usage": usage}

    def compute_utilization(self):
        """Return the occupied fraction of slot time between the first and last request's start."""
        first_start, last_start = min(self.intervals)[0], max(self.intervals)[0]
        busy_seconds = sum(min(end, last_start) - start for start, end in self.intervals)
        return busy_seconds / SLOT_COUNT / (last_start - first_start)


def measure_client(server, work_directory, name, python, request_count, mean_latency):
    """Return the client's resource usage and the server's utilization."""
    project = ProjectBuilder(Path(tempfile.mkdtemp(dir=work_directory)))
    simulator, log_path = LatencySimulator(mean_latency), work_directory / "log"
    server.requests.clear()
    server.serve(project, "m", simulator, concurrency=SLOT_COUNT)
    rows = [{"prompt": make_random_text(number, 30)} for number in range(request_count)]
    mix = {"generated": {"sources": ["data"], "generate": {"answer": "m"}}}
    root = project.add_source("data", rows, "prompts").add_release(mix, "sft").save()
    if name == "dolci build":
        # `plan` caches the stages before the mix, which excludes them from the measurement.
        measure_command([*DOLCI_COMMAND, "plan", "--project", root], log_path)
        command = [*DOLCI_COMMAND, "build", "--project", root]
    else:
        job_path = JOBS_DIRECTORY / f"{name}_requests.py"
        command = [python, job_path, server.url, root / "data.jsonl", root, str(SLOT_COUNT)]
    usage = measure_command(command, log_path, OFFLINE_ENVIRONMENT)
    assert len(simulator.intervals) >= request_count, log_path.read_text()[-3000:]
    return usage, simulator.compute_utilization()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000, help="the request count for dolci")
    parser.add_argument("--few", type=int, default=3_000, help="the request count for peers")
    parser.add_argument("--many", type=int, default=100_000, help="the count for the memory test")
    parser.add_argument("--latency", type=float, default=1, help="the mean, in seconds")
    parser.add_argument("--peers", type=json.loads, default={}, help='{"curator": "bin/python"}')
    clients = [*DOLCI_CLIENTS, *REQUIREMENTS_BY_PEER]
    parser.add_argument("--only", nargs="+", choices=clients, default=clients)
    options = parser.parse_args()
    print("| Client | Requests | Slot utilization | CPU ms per request | Peak MiB |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary_directory, FakeModelServer() as server:
        work_directory = Path(temporary_directory)
        for name in options.only:
            if name in DOLCI_CLIENTS:
                python, runs = sys.executable, [(options.requests, options.latency)]
                runs += [(options.many, MIN_LATENCY_SECONDS)] * bool(options.many)
            else:
                python = options.peers.get(name) or install_peer(
                    work_directory / name, REQUIREMENTS_BY_PEER[name]
                )
                runs = [(options.few, options.latency)]
            measure = partial(measure_client, server, work_directory, name, python)
            # The minimum of two, because the first run may compile bytecode.
            startup_usage = min(measure(2, MIN_LATENCY_SECONDS)[0] for _ in range(2))
            for request_count, latency in runs:
                usage, utilization = measure(request_count, latency)
                cpu_ms = 1000 * (usage.cpu_seconds - startup_usage.cpu_seconds) / request_count
                percentage = f"{utilization:.1%}" if latency == options.latency else ""
                cells = f"{percentage} | {cpu_ms:.2f} | {usage.peak_bytes >> 20}"
                print(f"| {name} | {request_count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
