"""Inputs that could take quadratic time, compared with a baseline of the same row count."""

import json
from itertools import cycle, islice, product

from dolci_assets_tests.benchmarks.context import SHORT_LENGTH_FACTOR, make_protected_source
from dolci_assets_tests.support.jsonl import write_jsonl

ROW_COUNT, FILE_COUNT, ITEM_COUNT = 100_000, 10_000, 500_000
DOMAINS = ["chat", "code", "math", "safety", "science", "tool_use", "instruction_following"]


def measure_shapes(context):
    corpus = context.create_corpus()
    row_count, file_count, item_count = map(
        context.scale_count, (ROW_COUNT, FILE_COUNT, ITEM_COUNT)
    )
    generate_english = corpus.generators["en"].generate_text

    def generate_pairs(pair_count=row_count, language=None, **columns):
        return (
            corpus.generate_pair(language, SHORT_LENGTH_FACTOR) | columns for _ in range(pair_count)
        )

    def measure_shape(label, path, **settings):
        context.measure_build(label, directory := context.write_project(path, **settings), 1)
        manifest = json.loads((directory / "out/releases/all/manifest.json").read_bytes())
        print(f"| … of which {manifest['rows']:,} are released | | | |")

    baseline_path = context.write_pairs(ROW_COUNT, SHORT_LENGTH_FACTOR)
    measure_shape(f"{row_count:,} short pairs", baseline_path)

    # One leak would drop every row that shares its prompt.
    rows = generate_pairs(row_count * 2, "en", prompt=generate_english(400))
    rows = islice((row for row in rows if not row["id"].startswith("leak")), row_count)
    measure_shape("With one shared prompt", context.write_input("one-prompt", rows))

    rows = generate_pairs(system=generate_english(8000))
    measure_shape("With a system prompt of 8 kB", context.write_input("system", rows))

    files_directory = baseline_path.with_name("small-files")
    for number in range(0 if files_directory.exists() else file_count):
        write_jsonl(files_directory / f"{number}.jsonl", generate_pairs(ROW_COUNT // FILE_COUNT))
    measure_shape(f"In {file_count:,} files", files_directory)

    rows = (
        corpus.generate_pair(language, SHORT_LENGTH_FACTOR)
        | {"language": language, "domain": domain}
        for language, domain in islice(cycle(product(corpus.generators, DOMAINS)), row_count)
    )
    label = f"In {len(corpus.generators)} languages by {len(DOMAINS)} domains"
    measure_shape(label, context.write_input("partitions", rows))

    items = ({"prompt": generate_english(300)} for _ in range(item_count))
    sources = {"items": make_protected_source(context.write_input("items", items))}
    measure_shape(f"Against {item_count:,} protected items", baseline_path, extra_sources=sources)
