"""Interception of this process's writes to a project's files."""

import os
import re
import sqlite3
import sys

# A path, relative to the project, belongs to the first area whose pattern matches its start.
AREA_PATTERNS = {
    "publishing": r"out/(versions|releases|store/tmp/\w+/new)",
    "store": r"out/store",
    "Dagster's files": r"out/dagster",
    "report, DuckDB file, run log": r"out",
    "responses": r".*\.sqlite",
    "lock, splits": r"",
}
_PATH_INDEX_BY_EVENT = {"open": 0, "os.mkdir": 0, "os.remove": 0, "os.rename": 1, "os.symlink": 1}
_WRITE_SQL = re.compile(r"\s*(INSERT|UPDATE|DELETE|CREATE|COMMIT|PRAGMA journal)", re.IGNORECASE)


def install_write_hook(project_directory, callback):
    """Call `callback(area)` before each write. The hook cannot be removed."""

    def report_write(path):
        if (name := str(path).removeprefix(f"{project_directory}/")) != str(path):
            callback(next(area for area, regex in AREA_PATTERNS.items() if re.match(regex, name)))

    def handle_audit_event(event, arguments):
        if event not in _PATH_INDEX_BY_EVENT:
            return
        if event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR):
            report_write(arguments[_PATH_INDEX_BY_EVENT[event]])

    def connect_with_trace(path, *arguments, connect=sqlite3.connect, **options):
        connection = connect(path, *arguments, **options)
        connection.set_trace_callback(lambda sql: _WRITE_SQL.match(sql) and report_write(path))
        return connection

    sys.addaudithook(handle_audit_event)
    sqlite3.connect = sqlite3.dbapi2.connect = connect_with_trace
