"""`dolci catalogue`."""

from pathlib import Path
from typing import Annotated

import typer

from dolci_assets.cli.options import print_message
from dolci_assets.errors import Blocked

commands = typer.Typer(no_args_is_help=True, help="The bundled catalogue of sources.")


@commands.command("build")
def build_catalogue(
    check: Annotated[bool, typer.Option("--check", help="Only compare the files.")] = False,
    out: Annotated[Path, typer.Option(metavar="DIR")] = Path("out/catalogue"),
) -> None:
    """Write the catalogue as a dataset, or check a written one."""
    from dolci_assets.release.catalogue import find_stale_files, write_catalogue

    if not check:
        write_catalogue(out)
    elif stale_paths := find_stale_files(out):
        raise Blocked("\n".join([*stale_paths, "Run `dolci catalogue build` to write it again."]))
    print_message(f"The catalogue in {out} is up to date.")
