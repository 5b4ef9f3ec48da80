"""The job of dolci_requests.py in distilabel: URL PROMPTS CACHE_DIRECTORY CONCURRENCY."""

import json
import sys
from pathlib import Path

from distilabel.models import OpenAILLM
from distilabel.pipeline import Pipeline
from distilabel.steps import LoadDataFromDicts
from distilabel.steps.tasks import TextGeneration


def main(url, prompts_path, cache_directory, concurrency):
    with Path(prompts_path).open() as lines:
        rows = [{"instruction": json.loads(line)["prompt"]} for line in lines]
    with Pipeline(name="timed", cache_dir=cache_directory) as pipeline:
        llm = OpenAILLM(model="m", base_url=url, api_key="none")
        load_step = LoadDataFromDicts(data=rows, batch_size=int(concurrency))
        load_step >> TextGeneration(llm=llm, input_batch_size=int(concurrency))
    pipeline.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
