import json
import shutil

import pytest

from dolci_assets.errors import Blocked, InputError, OutsideError
from dolci_assets.file_utils import list_files
from dolci_assets.release.upload import upload_release
from dolci_assets_tests.support.fake_hub import READ_ONLY_TOKEN
from dolci_assets_tests.support.project_builder import ProjectBuilder, make_pairs

REPO = "team/pilot"
TOKEN = "made-up-token"


@pytest.fixture(scope="module")
def built_project(tmp_path_factory):
    project = ProjectBuilder(tmp_path_factory.mktemp("project")).add_source(
        "data", make_pairs("p", 8)
    )
    return project.add_release(size=5, name="older").add_release(size=7).build()


@pytest.fixture
def hub(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    # The loopback server takes large files by LFS, and does not speak Xet.
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    return hub


def get_visible_files(hub):
    return {name: content for name, content in hub.repos[REPO].files.items() if name[0] != "."}


def test_upload_replaces_previous_release_in_one_private_commit(built_project, hub, command):
    upload_release(built_project.get_release_directory("older"), REPO)
    assert get_visible_files(hub) == built_project.read_release_bytes("older")
    hub.commit(REPO, hub.repos[REPO].files | {"LICENSE": b"Our terms."})
    commit_count = len(hub.repos[REPO].commits)

    result = command("publish", "main", REPO, "--json", cwd=built_project.root)
    assert TOKEN not in result.stdout + result.stderr
    assert (
        json.loads(result.stdout)["removed"]
        == [*list_files(built_project.get_release_directory("older"))][1:2]
    )
    assert get_visible_files(hub) == built_project.read_release_bytes() | {"LICENSE": b"Our terms."}
    assert not upload_release(built_project.get_release_directory(), REPO)["changed"]
    assert (len(hub.repos[REPO].commits), hub.repos[REPO].private) == (commit_count + 1, True)


def test_upload_rejects_visibility_mismatch(built_project, hub):
    upload_release(built_project.get_release_directory("older"), REPO, public=True)
    assert not hub.repos[REPO].private
    with pytest.raises(InputError, match="is public"):
        upload_release(built_project.get_release_directory(), REPO)
    hub.repos[REPO].private = True
    with pytest.raises(InputError, match="is private"):
        upload_release(built_project.get_release_directory(), REPO, public=True)
    assert get_visible_files(hub) == built_project.read_release_bytes("older")


def test_upload_rejects_altered_release(built_project, hub, tmp_path):
    copy = shutil.copytree(built_project.get_release_directory(), tmp_path / "copy")
    (copy / "notes.txt").write_text("Not for the Hub.")
    with pytest.raises(Blocked, match="not in the manifest"):
        upload_release(copy, REPO)
    assert not hub.repos


@pytest.mark.parametrize("name", ["data/train/other.parquet", "manifest.json"])
def test_upload_does_not_overwrite_another_dataset(built_project, hub, name):
    hub.commit(REPO, {name: b"{}"})
    with pytest.raises(InputError, match="no dolci release"):
        upload_release(built_project.get_release_directory(), REPO, public=True)
    assert get_visible_files(hub) == {name: b"{}"}


def test_upload_does_not_overwrite_concurrent_commit(built_project, hub):
    hub.before_commit = lambda: hub.commit(REPO, {"README.md": b"Concurrent."})
    with pytest.raises(OutsideError, match="concurrent commit"):
        upload_release(built_project.get_release_directory(), REPO)
    assert get_visible_files(hub) == {"README.md": b"Concurrent."}


def test_upload_reports_file_that_hub_ignored(built_project, hub):
    hub.commit(REPO, {".gitignore": b"manifest.json"})
    with pytest.raises(OutsideError, match=r"ignored manifest\.json"):
        upload_release(built_project.get_release_directory(), REPO, public=True)


def test_upload_errors_name_their_remedy(built_project, hub, monkeypatch):
    with pytest.raises(InputError, match="org/name"):
        upload_release(built_project.get_release_directory(), "pilot")
    monkeypatch.setenv("HF_TOKEN", READ_ONLY_TOKEN)
    with pytest.raises(InputError, match="no write access"):
        upload_release(built_project.get_release_directory(), REPO)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.rate_limited = True
    with pytest.raises(OutsideError, match="42 seconds"):
        upload_release(built_project.get_release_directory(), REPO)
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(InputError, match="Set HF_TOKEN"):
        upload_release(built_project.get_release_directory(), REPO)
