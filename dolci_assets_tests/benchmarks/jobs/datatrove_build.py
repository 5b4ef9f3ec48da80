"""The whole build in datatrove: CORPUS OUTPUT_DIRECTORY FILE:COLUMN...

Each step reads the same columns as dolci's. datatrove's language filter needs a model that no
package contains, so py3langid labels a 400-character sample, as it does in dolci.
"""

import json
import sys
from pathlib import Path

import numpy as np
import py3langid
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.decont import NGramsDecontConfig, NGramsDecontFilter
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.filters import GopherRepetitionFilter, LambdaFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter, ParquetWriter
from datatrove.utils.hashing import create_hash_func
from datatrove.utils.text import ngrams, simplify_text
from datatrove.utils.word_tokenizers import load_word_tokenizer

DECONTAMINATION = NGramsDecontConfig(n_grams=8)


def write_index(evaluations, directory):
    """Write the output of NGramsDecontIndexer, which would load its tasks from the Hub."""
    tokenizer, hash_text = load_word_tokenizer("en"), create_hash_func(DECONTAMINATION.hash_config)
    hashes = set()
    for path, column in (evaluation.rsplit(":", 1) for evaluation in evaluations):
        for line in Path(path).read_bytes().splitlines():
            text = simplify_text(json.loads(line)[column], DECONTAMINATION.norm_config)
            hashes |= {
                hash_text(" ".join(gram)) for gram in ngrams(tokenizer.word_tokenize(text), 8)
            }
    directory.mkdir(parents=True)
    np.array(list(hashes), DECONTAMINATION.hash_config.np_descr).tofile(
        directory / "all.index.hashes"
    )


def convert_row(self, data, path, id_in_file):
    return {"text": data["prompt"], "id": data.pop("id"), "metadata": data}


def select_text(*columns):
    def run_step(documents, rank, world_size):
        for document in documents:
            document.text = "\n".join(document.metadata[column] for column in columns)
            yield document

    return run_step


def label_language(documents, rank, world_size):
    for document in documents:
        sample = f"{document.metadata['prompt'][:200]} {document.metadata['chosen'][:200]}"
        document.metadata["language"] = py3langid.classify(sample)[0]
        yield document


def is_valid_pair(document):
    row = document.metadata
    chosen, rejected = row["chosen"].strip(), row["rejected"].strip()
    return (
        chosen and rejected and chosen != rejected and row["chosen_score"] > row["rejected_score"]
    )


def remove_prompt_metadata(documents, rank, world_size):
    for document in documents:
        del document.metadata["prompt"]
        yield document


def main(corpus_path, output_directory, evaluations):
    write_index(evaluations, output_directory / "index")
    paths = {
        name: str(output_directory / name) for name in ("clean", "signatures", "buckets", "remove")
    }
    stages = [
        [
            JsonlReader(
                str(corpus_path.parent), glob_pattern=corpus_path.name, adapter=convert_row
            ),
            LambdaFilter(is_valid_pair),
            label_language,
            select_text("chosen"),
            GopherRepetitionFilter(),
            select_text("prompt", "chosen", "rejected"),
            NGramsDecontFilter(str(output_directory / "index"), DECONTAMINATION),
            select_text("prompt"),
            remove_prompt_metadata,
            JsonlWriter(paths["clean"], compression=None),
            minhash.MinhashDedupSignature(paths["signatures"]),
        ],
        [minhash.MinhashDedupBuckets(paths["signatures"], paths["buckets"])],
        [minhash.MinhashDedupCluster(paths["buckets"], paths["remove"])],
        [
            JsonlReader(paths["clean"]),
            minhash.MinhashDedupFilter(paths["remove"]),
            ParquetWriter(
                str(output_directory / "release"), compression="zstd", expand_metadata=True
            ),
        ],
    ]
    for number, steps in enumerate(stages):
        task_count = minhash.MinhashConfig().num_buckets if number == 1 else 1
        log_directory = str(output_directory / "logs" / str(number))
        LocalPipelineExecutor(steps, tasks=task_count, workers=1, logging_dir=log_directory).run()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
