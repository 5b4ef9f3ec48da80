"""Special characters in the project file and in rows must be escaped in every output."""

import json
from html.parser import HTMLParser

import datasets

from dolci_assets.models.batch_results import import_results
from dolci_assets.models.response_store import ResponseStore
from dolci_assets_tests.support.fake_model_server import make_completion
from dolci_assets_tests.support.project_builder import (
    ITEM,
    ProjectBuilder,
    make_pair,
    make_random_text,
)

SPECIAL_TEXT = "../../=a'b\" | [red]<script>$x;--{{7*7}}%s\x1b[2J`/"
RELEASE = "1.10 für..alle"
LINE_SEPARATOR_TEXT = "One\u2028two\u2029three\x85four 😀"


class HtmlTextExtractor(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.text = ""
        self.feed(page)

    def handle_data(self, data):
        self.text += data


def test_special_characters_are_escaped_in_sql_paths_card_report_and_terminal(tmp_path, command):
    project = ProjectBuilder(tmp_path / "a" / "b" / "it's [a=b] *{c}* $HOME")
    file = "raw [1]/=it's <b>\x1b[2J.jsonl"
    rows = [
        make_pair(SPECIAL_TEXT, domain=SPECIAL_TEXT),
        make_pair("plain"),
        make_pair(f"leak{SPECIAL_TEXT}", f"{SPECIAL_TEXT} {ITEM}"),
        {SPECIAL_TEXT: 1},
    ]
    project.add_source(
        SPECIAL_TEXT, rows, file=file, attribution=SPECIAL_TEXT, overlap_family=SPECIAL_TEXT
    )
    project.add_benchmark([ITEM], f"bench{SPECIAL_TEXT}".replace("/", ""))
    project.add_release(
        {SPECIAL_TEXT: {"sources": [SPECIAL_TEXT]}},
        name=RELEASE,
        waivers={f"quotas/{SPECIAL_TEXT}": SPECIAL_TEXT},
    ).save()

    command_lines = [
        ["build"],
        ["plan"],
        ["explain", SPECIAL_TEXT],
        ["explain", f"leak{SPECIAL_TEXT}"],
        ["pin", "--check"],
    ]
    command_lines += [["export", RELEASE, "--to", "trl"], ["check", RELEASE], ["audit", file]]
    results = [command(*arguments, cwd=project.root) for arguments in command_lines]
    assert [result.returncode for result in results] == [0] * len(command_lines), results
    project.add_source(SPECIAL_TEXT, [{SPECIAL_TEXT: 1}], file=file).save()
    results += [
        command(*arguments, cwd=project.root) for arguments in (["pin", "--check"], ["build"])
    ]
    assert [result.returncode for result in results[-2:]] == [1, 2]
    assert not [result for result in results if "\x1b" in result.stdout + result.stderr]
    assert "[red]<script>" in results[2].stdout and "[red]<script>" in results[-1].stderr

    assert [path.name for path in (tmp_path / "a").iterdir()] == ["b"]
    assert list(project.root.parent.iterdir()) == [project.root]
    assert project.get_released_rows(RELEASE)[SPECIAL_TEXT]["source_id"] == SPECIAL_TEXT
    assert project.read_manifest(RELEASE)["counts"]["components"] == {SPECIAL_TEXT: 2}
    assert project.query_warehouse("SELECT DISTINCT release, source_id FROM ledger") == [
        (RELEASE, SPECIAL_TEXT)
    ]
    card = (project.get_release_directory(RELEASE) / "README.md").read_text()
    assert not any(text in card for text in ("<script>", "[red]", '" | ', "\x1b"))
    report = (project.root / "out" / "reports" / f"{RELEASE}.html").read_text()
    assert "<script>$x" not in report
    assert "[red]<script>$x;--{{7*7}}%s" in HtmlTextExtractor(report).text


def test_export_preserves_line_separators_emoji_and_64_bit_ids(project, command):
    rows = [make_pair(n, chosen=LINE_SEPARATOR_TEXT) | {"id": n} for n in (2**53, 2**53 + 1, None)]
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    lines.insert(1, json.dumps(make_pair("half", chosen="\ud83d")))
    project.add_source("data", "\n".join(lines)).build()
    assert project.get_released_rows().keys() == {
        "9007199254740992",
        "9007199254740993",
        "data.jsonl:4",
    }
    assert project.get_drop_reasons() == {"half": "read/invalid_unicode"}
    assert command("export", "main", "--to", "trl", cwd=project.root).returncode == 0
    directory, cache = project.root / "out/exports/main/trl", project.root / "cache"
    exported = datasets.load_dataset(str(directory), cache_dir=str(cache))["train"]
    assert [row["chosen"][0]["content"] for row in exported] == [LINE_SEPARATOR_TEXT] * 3


def test_import_results_preserves_text_and_skips_invalid_encoding(tmp_path):
    def make_result(number, text):
        return {"custom_id": f"{number:032x}", "response": {"body": make_completion(text)}}

    lines = [
        json.dumps(make_result(n, t), ensure_ascii=False)
        for n, t in enumerate([LINE_SEPARATOR_TEXT, "é"])
    ]
    (tmp_path / "a.jsonl").write_bytes(lines[0].encode() + b"\n" + lines[1].encode("cp1252"))
    (tmp_path / "b.json").write_text(json.dumps([make_result(2, make_random_text(2))], indent=1))
    responses = ResponseStore(tmp_path / "responses.sqlite")
    assert import_results(tmp_path / "a.jsonl", responses) == {"new": 1, "unreadable": 1}
    assert import_results(tmp_path / "b.json", responses) == {"new": 1}
    assert responses.get_response(bytes(16))["message"]["content"] == LINE_SEPARATOR_TEXT
    responses.close()
