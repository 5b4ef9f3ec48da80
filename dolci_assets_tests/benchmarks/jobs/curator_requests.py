"""The job of dolci_requests.py in Bespoke Curator: URL PROMPTS CACHE_DIRECTORY CONCURRENCY."""

import importlib
import json
import sys
from pathlib import Path


def main(url, prompts_path, cache_directory, concurrency):
    # This module bundles the tokenizer that Curator would otherwise download.
    importlib.import_module("litellm.litellm_core_utils.default_encoding")
    from bespokelabs import curator

    parameters = {
        "base_url": url,
        "api_key": "none",
        "max_concurrent_requests": int(concurrency),
        "max_requests_per_minute": 10**7,
        "max_tokens_per_minute": 10**10,
    }
    llm = curator.LLM(model_name="m", backend="openai", backend_params=parameters)
    with Path(prompts_path).open() as lines:
        llm([json.loads(line)["prompt"] for line in lines], working_dir=cache_directory)


if __name__ == "__main__":
    main(*sys.argv[1:])
