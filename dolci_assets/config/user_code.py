"""Loading the custom filters and formats that dolci.yaml names."""

import pkgutil
import runpy
from pathlib import Path
from typing import Any

from dolci_assets.config.user_modules import isolate_user_modules
from dolci_assets.errors import InputError


def load_user_object(reference: str, root: Path, description: str) -> Any:
    """Return the object `file.py:name` or `module:name`, executed from its current source."""
    location, _, attribute = reference.rpartition(":")
    try:
        with isolate_user_modules() as user_modules:
            if location.endswith(".py"):
                path = root / location
                user_modules.activate([path.parent, root])
                return runpy.run_path(str(path))[attribute]
            user_modules.activate([root], package=location.partition(".")[0])
            return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:  # user code may raise anything
        raise InputError(f"cannot load the {description} '{reference}': {error!r}") from None
