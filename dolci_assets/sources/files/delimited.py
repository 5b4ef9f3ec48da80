"""CSV and TSV. Every cell stays text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from dolci_assets.errors import InputError
from dolci_assets.sources.columns import ColumnResolver, normalize_column_name
from dolci_assets.sources.files.file_io import HEAD_BYTES, get_file_type, open_text
from dolci_assets.sources.records import MAX_RECORD_BYTES, TOO_LARGE, BadRecord, Record

_MAX_HEADER_LINE = 30
_MIN_UNIFORM_FRACTION = 0.9
# One word in an alphabet that separates words, or a name such as "Question Text".
_COLUMN_NAME = re.compile(
    r"[A-Za-z_\xc0-\u052f][0-9A-Za-z_\xc0-\u052f]*"
    r"|(?i:(?:question|problem|prompt|task|item|answer) (?:text|statement|body|id|number|key))"
)
_BLANK = " \t\n\xa0\ufeff\x1a"


@dataclass(frozen=True)
class _CsvDialect:
    delimiter: str
    names: list[str]
    lines_before_data: int

    @property
    def stripped_names(self) -> list[str]:
        return [name.strip(' "') for name in self.names]

    @property
    def has_initial_spaces(self) -> bool:
        """Whether the file was typed with a space after each delimiter."""
        return len(self.names) > 1 and all(name.startswith(" ") for name in self.names[1:])


def read_delimited(path: Path, columns: ColumnResolver, encoding: str | None) -> Iterator[Record]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    dialect = _detect_dialect(path, columns, encoding)
    names = dialect.stripped_names
    is_quoted = dialect.delimiter != "\t" or _is_quoted(path, encoding, dialect)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    for line, size, cells in _read_rows(path, encoding, dialect, quoting):
        if isinstance(cells, BadRecord):
            yield Record(line, 0, cells)
        elif not _is_blank(cells) and (columns.last_position or not _is_header(cells, names)):
            yield Record(line, size, _build_fields(cells, names, dialect.delimiter, columns))


def _is_blank(cells: list[str]) -> bool:
    return not (cells and cells[0].strip(_BLANK)) and not "".join(cells).strip(_BLANK)


def _is_header(cells: list[str], names: list[str]) -> bool:
    """Concatenated files repeat their header, and its byte-order mark."""
    return names[-1] in cells[-1][:200] and [cell.strip(' "\ufeff') for cell in cells] == names


def _build_fields(
    cells: list[str], names: list[str], delimiter: str, columns: ColumnResolver
) -> dict[str, str] | BadRecord:
    width = len(names)
    if len(cells) > width and not _is_blank(cells[width:]):
        return BadRecord(
            "extra_cells",
            f"{len(cells)} cells for {width} columns; quote text that holds {delimiter!r}",
        )
    if len(cells) < width and (missing_names := columns.filter_known_names(names[len(cells) :])):
        return BadRecord(
            "missing_cells",
            f"{len(cells)} cells for {width} columns, so none for '{missing_names[0]}'; "
            "add empty ones",
        )
    return dict(zip(names, cells, strict=False))


def _read_rows(
    path: Path, encoding: str | None, dialect: _CsvDialect, quoting: Literal[0, 3]
) -> Iterator[tuple[int, int, list[str] | BadRecord]]:
    """Yield each row's first line number, size and cells."""
    line, size = 1, 0

    def read_lines() -> Iterator[str]:
        nonlocal size
        with open_text(path, encoding) as file:
            for _ in range(dialect.lines_before_data):
                file.readline(HEAD_BYTES)
            while text := file.readline(MAX_RECORD_BYTES + 1):
                if (size := size + len(text)) > MAX_RECORD_BYTES:
                    raise InputError(f"{path}, line {line}: {TOO_LARGE[1]}, or close its quote.")
                yield text

    reader = csv.reader(
        read_lines(),
        delimiter=dialect.delimiter,
        quoting=quoting,
        strict=True,
        skipinitialspace=dialect.has_initial_spaces,
    )
    while True:
        first_line = reader.line_num + 1
        line, size = dialect.lines_before_data + first_line, 0
        try:
            cells: list[str] | BadRecord = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            remedy = f'{error}; close the quote, and write "" for a quote inside a cell'
            if reader.line_num > first_line:
                # The open quote may have consumed rows, which the ledger would then lack.
                raise InputError(f"{path}, line {line}: {remedy}.") from None
            cells = BadRecord("invalid_quotes", remedy)
        yield line, size, cells


def _is_quoted(path: Path, encoding: str | None, dialect: _CsvDialect) -> bool:
    """Spreadsheets quote the cells of a TSV file, while to most scripts a quote is plain text.

    Return False if every line is a complete row, and parsing quotes would break or join rows.
    """
    width, line_count, opens_quote = len(dialect.names), 0, False
    for *_, cells in _read_rows(path, encoding, dialect, csv.QUOTE_NONE):
        line_count += 1
        if isinstance(cells, list):
            if any(cells) and len(cells) != width:
                return True
            opens_quote = opens_quote or any(cell.lstrip(" ").startswith('"') for cell in cells)
    if not opens_quote:
        return False
    try:
        rows = Counter(
            type(row[-1]) for row in _read_rows(path, encoding, dialect, csv.QUOTE_MINIMAL)
        )
    except InputError:
        return False
    return not rows[BadRecord] and (rows[list] == line_count or width == 1)


def _detect_dialect(path: Path, columns: ColumnResolver, encoding: str | None) -> _CsvDialect:
    with open_text(path, encoding) as file:
        lines = file.read(HEAD_BYTES).split("\n")
    delimiters = ",;\t|" if get_file_type(path) == ".csv" else "\t,;|"
    if _is_blank(lines):
        return _CsvDialect(",", [], 0)
    if columns.last_position:
        return _detect_headerless_dialect(lines, delimiters, columns.last_position)
    dialect = _find_header(lines, delimiters, columns)
    if not dialect and columns.reads_any_column:
        dialect = _parse_identifier_header(lines[0], delimiters)
    if not dialect:
        raise InputError(
            f"{path} has no header with a known column; its first line is {lines[0][:80]!r}. Map "
            "names with `columns: {prompt: NAME}`, or positions with `columns: {prompt: 1}`."
        )
    name_counts = Counter(
        map(normalize_column_name, columns.filter_known_names(dialect.stripped_names))
    )
    for name in (name for name, count in name_counts.items() if count > 1):
        raise InputError(f"{path} has two columns named '{name}'. Rename or remove one.")
    return dialect


def _find_header(lines: list[str], delimiters: str, columns: ColumnResolver) -> _CsvDialect | None:
    """Find the first line with the most known column names, under any delimiter."""
    best_dialect, max_count = None, 0
    for line_number, line in enumerate(lines[:_MAX_HEADER_LINE], 1):
        if best_dialect and line.count('"') % 2:
            break  # a multi-line cell starts here, and may contain another table
        for delimiter in delimiters:
            dialect = _CsvDialect(
                delimiter, next(csv.reader([line], delimiter=delimiter)), line_number
            )
            if (count := len(set(columns.filter_known_names(dialect.stripped_names)))) > max_count:
                best_dialect, max_count = dialect, count
    return best_dialect


def _parse_identifier_header(line: str, delimiters: str) -> _CsvDialect | None:
    """Accept `line` as the header if each non-empty cell is a column name, not a problem."""
    dialects = (_CsvDialect(candidate, line.split(candidate), 1) for candidate in delimiters)
    return next(
        (
            dialect
            for dialect in dialects
            if any(dialect.stripped_names)
            and all(map(_COLUMN_NAME.fullmatch, filter(None, dialect.stripped_names)))
        ),
        None,
    )


def _detect_headerless_dialect(lines: list[str], delimiters: str, min_width: int) -> _CsvDialect:
    """Choose a delimiter that gives `min_width` columns, preferring the file type's own."""
    common_widths = {candidate: _find_common_width(lines, candidate) for candidate in delimiters}
    viable_delimiters = [
        candidate for candidate in delimiters if common_widths[candidate][0] >= min_width
    ]
    # Prose is full of commas, so in a .csv the delimiter with the most uniform widths wins.
    uniform_delimiters = [
        candidate
        for candidate in viable_delimiters
        if common_widths[candidate][0] > 1 and common_widths[candidate][1] >= _MIN_UNIFORM_FRACTION
    ]
    if uniform_delimiters and delimiters[0] == ",":
        viable_delimiters = sorted(
            uniform_delimiters, key=lambda candidate: -common_widths[candidate][1]
        )
    delimiter = viable_delimiters[0] if viable_delimiters else delimiters[0]
    return _CsvDialect(
        delimiter,
        [str(index + 1) for index in range(max(min_width, common_widths[delimiter][0]))],
        0,
    )


def _find_common_width(lines: list[str], delimiter: str) -> tuple[int, float]:
    """Return the most common cell count of the first rows, and the fraction that have it."""
    rows = csv.reader(filter(None, lines), delimiter=delimiter)
    widths = Counter(map(len, islice(rows, _MAX_HEADER_LINE)))
    if delimiter == "\t":  # a quote may then be plain text
        widths.update(line.count("\t") + 1 for line in lines[:_MAX_HEADER_LINE] if line)
    width = max(widths, key=lambda count: (widths[count], count))
    return width, widths[width] / widths.total()
