"""Creation of a project from a recipe."""

from pathlib import Path

from dolci_assets.config.parsing import read_project_file
from dolci_assets.config.project import PROJECT_FILE, SAMPLE_DIRECTORY
from dolci_assets.errors import InputError, format_suggestion
from dolci_assets.file_utils import get_resource_path

RECIPES = {
    path.stem: path for path in sorted((get_resource_path("data") / "recipes").glob("*.yaml"))
}


def create_project(directory: Path, recipe: str) -> None:
    """Write `recipe` and the sample files that it reads. Never overwrite a file."""
    if recipe not in RECIPES:
        raise InputError(f"There is no recipe '{recipe}'. {format_suggestion(recipe, RECIPES)}")
    sources = read_project_file(RECIPES[recipe]).sources.values()
    contents = {
        source.path: (SAMPLE_DIRECTORY / source.path).read_bytes()
        for source in sources
        if source.path
    }
    contents[PROJECT_FILE] = RECIPES[recipe].read_bytes()
    for name in contents:
        if (directory / name).exists():
            raise InputError(f"{directory / name} already exists. Choose another directory.")
    if not (directory / ".gitignore").exists():
        contents[".gitignore"] = b"/out/\n"
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
