from dolci_assets.sources.columns import ColumnResolver
from dolci_assets.sources.files import read_records
from dolci_assets.sources.formats import FORMATS
from dolci_assets.sources.records import BadRecord, parse_record
from dolci_assets.storage.tables import read_table


def read_source(project, rows, format="preference", **settings):
    """The candidates and the unreadable records of one source."""
    project.add_source("data", rows, format, **settings).add_release(kind="rl")
    with project.open() as build:
        tables = build.runner.materialize_stage(build.pipeline.shared.reads["data"]).tables
    return [
        [row for file in tables[name] for row in read_table(file).to_pylist()]
        for name in ("candidates", "unreadable")
    ]


def pick_records(path, format="prompts", encoding=None, **mapping):
    """Each record of a file under our column names, or its cause. No build is opened."""
    columns, results = ColumnResolver(FORMATS[format].names, mapping), []
    for record in read_records(path, columns, encoding):
        try:
            results.append(columns.pick(parse_record(record.content)))
        except BadRecord as error:
            results.append(error.cause)
    return results


def build_candidates(format, row, first_rows=()):
    """The candidates of one record, or its cause. `first_rows` are the file's first records."""
    fields, *first = map(ColumnResolver(FORMATS[format].names, {}).pick, [row, *first_rows])
    adapter = FORMATS[format](first or [fields])
    try:
        if adapter.group(fields) is None:
            return adapter.candidates(fields)
        return [grouped.candidate for grouped in adapter.combine([fields, *first])]
    except BadRecord as error:
        return error.cause


def format_messages(messages):
    return [f"{message['role'][0]}:{message['content']}" for message in messages]
