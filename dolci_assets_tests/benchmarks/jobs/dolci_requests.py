"""Request and store a completion for each prompt: URL PROMPTS PROJECT_DIRECTORY CONCURRENCY."""

import asyncio
import json
import sys
from pathlib import Path

from dolci_assets.config.project import Project
from dolci_assets.models.model_client import ModelClient
from dolci_assets.sources.pinning import PinResolver


def main(_url, prompts_path, project_directory, concurrency):
    project = Project.open(Path(project_directory))
    client = ModelClient(project, PinResolver(project))

    async def request_prompts(lines):
        for line in lines:
            await client.request_completion("m", [("user", json.loads(line)["prompt"], None, None)])

    async def run_workers():
        with Path(prompts_path).open() as lines:
            await asyncio.gather(*(request_prompts(lines) for _ in range(2 * int(concurrency))))

    client.run_async(run_workers)


if __name__ == "__main__":
    main(*sys.argv[1:])
