"""`dolci publish`: uploads a release to the Hugging Face Hub, as one commit."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

import httpx2
from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    DatasetInfo,
    HfApi,
    errors,
    get_token,
)

from dolci_assets.errors import InputError, OutsideError
from dolci_assets.release.integrity import MANIFEST, load_verified_manifest
from dolci_assets.sources.hub import (
    build_invalid_repo_error,
    download_file,
    format_http_error,
    validate_repo_name,
)


class UploadResult(TypedDict):
    """The output of `dolci publish --json`."""

    repo: str
    commit: str
    private: bool
    changed: bool
    removed: list[str]


def upload_release(directory: Path, repo: str, *, public: bool = False) -> UploadResult:
    directory = directory.resolve()  # a concurrent build may replace the symlink
    manifest = load_verified_manifest(directory)
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo):
        raise build_invalid_repo_error(repo)
    if not get_token():
        raise InputError("Publishing needs a token with write access. Set HF_TOKEN.")
    api, names = HfApi(), {*manifest["files"], MANIFEST}
    with _translate_hub_errors(repo):
        api.create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
        initial_info = api.dataset_info(repo)
        _validate_repository(repo, initial_info, public)
        previous_names = _fetch_previous_file_names(repo, initial_info)
        removed = sorted((_get_file_names(initial_info) & previous_names) - names)
        # The client skips unchanged files, and creates no empty commit.
        added = [CommitOperationAdd(name, directory / name) for name in sorted(names)]
        commit = api.create_commit(
            repo,
            [*added, *map(CommitOperationDelete, removed)],
            repo_type="dataset",
            commit_message=f"Release {manifest['name']} {manifest['digest'][:16]}",
            parent_commit=initial_info.sha,
        ).oid
        if missing := sorted(names - _get_file_names(api.dataset_info(repo, revision=commit))):
            raise OutsideError(
                f"The Hub ignored {missing[0]} in {repo}. Remove its .gitignore, and retry."
            )
    return {
        "repo": repo,
        "commit": commit,
        "private": not public,
        "changed": commit != initial_info.sha,
        "removed": removed,
    }


def _validate_repository(repo: str, info: DatasetInfo, public: bool) -> None:
    validate_repo_name(repo, info)
    if not info.private and not public:
        raise InputError(f"{repo} is public. To publish to it, pass --public.")
    # Making a repository public would also expose every earlier commit.
    if info.private and public:
        raise InputError(f"{repo} is private. Omit --public, or make it public on the Hub first.")


def _fetch_previous_file_names(repo: str, info: DatasetInfo) -> set[str]:
    """Return the files of the repository's current release. Raise if it holds another dataset."""
    names = _get_file_names(info)
    if info.sha and MANIFEST in names:
        with suppress(ValueError, KeyError, TypeError):
            manifest = json.loads(download_file(repo, info.sha, MANIFEST, "dataset").read_bytes())
            if manifest["dolci_version"]:
                return set(manifest.get("files", ()))
    if foreign_names := sorted(name for name in names - {"README.md"} if not name.startswith(".")):
        raise InputError(
            f"{repo} contains {foreign_names[0]}, which belongs to no dolci release. "
            "Use another repository."
        )
    return set()


def _get_file_names(info: DatasetInfo) -> set[str]:
    return {file.rfilename for file in info.siblings or ()}


@contextmanager
def _translate_hub_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise build_invalid_repo_error(repo) from None
    except errors.HfHubHTTPError as error:
        if error.response.status_code in (401, 403):
            detail = f" Server message: {error.server_message}" if error.server_message else ""
            raise InputError(
                f"The token has no write access to {repo}. Check HF_TOKEN.{detail}"
            ) from None
        if error.response.status_code == 412:
            raise OutsideError(
                f"{repo} received a concurrent commit. Review it, and retry."
            ) from None
        raise OutsideError(format_http_error(repo, error)) from None
    except ConnectionError, httpx2.TransportError:
        raise OutsideError(f"The Hub cannot be reached to publish {repo}. Try again.") from None
