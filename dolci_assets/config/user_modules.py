"""Importing the user's modules afresh for each build, also in a long-lived process.

A user module is a source file outside the standard library and the installed distributions.
"""

import importlib
import importlib.metadata
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

_PERSISTENT_PACKAGES = {"dolci_assets", "__main__", "__mp_main__", *sys.stdlib_module_names}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class _UncachedLoader(SourceFileLoader):
    """Ignores .pyc files, which miss an edit that keeps the size and the second of the mtime."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class UserModules:
    """Once activated, hides the user modules that were imported before, until `restore`.

    It is also the `sys.meta_path` finder that imports them again from source.
    """

    def __init__(self) -> None:
        self.scope_count = 0
        self._packages: set[str] = set()
        self._hidden_modules: dict[str, ModuleType] = {}
        self._added_paths: list[str] = []

    def activate(self, directories: Sequence[Path] = (), package: str | None = None) -> None:
        """Append `directories` to `sys.path`. `package` is hidden even if it is installed."""
        for directory in map(str, directories):
            if directory not in sys.path:
                sys.path.append(directory)
                self._added_paths.append(directory)
        importlib.invalidate_caches()
        is_active = self in sys.meta_path
        for name, files in _list_files_by_package().items():
            is_selected = name == package or not (is_active or any(map(_is_installed, files)))
            if is_selected and not _has_extension_module(files) and name not in self._packages:
                self._packages.add(name)
                self._hidden_modules |= _pop_modules({name})
        if not is_active:
            sys.meta_path.insert(0, self)

    def restore(self) -> None:
        """Put back the caller's module objects, so that `importlib.reload` still accepts them."""
        with suppress(ValueError):
            sys.meta_path.remove(self)
        if self._packages:
            files = _list_files_by_package()
            _pop_modules({n for n in self._packages if not _has_extension_module(files.get(n, []))})
        sys.modules.update(self._hidden_modules)
        sys.path[:] = [entry for entry in sys.path if entry not in self._added_paths]
        self._packages, self._hidden_modules, self._added_paths = set(), {}, []

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package in _PERSISTENT_PACKAGES:
            return None
        finders = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        # The caller may have loaded the module from a directory that is not on `sys.path`.
        if not spec and (file := getattr(self._hidden_modules.get(name), "__file__", None)):
            spec = spec_from_file_location(name, file)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:  # noqa: SIM102
            if package in self._packages or not _is_installed(spec.origin):
                self._packages.add(package)
                spec.loader = _UncachedLoader(name, spec.origin)
        return spec


_user_modules = UserModules()
_scope_lock = threading.Lock()


@contextmanager
def isolate_user_modules() -> Iterator[UserModules]:
    """Scope one build's user modules. Nested scopes share the imports of the outermost."""
    with _scope_lock:
        _user_modules.scope_count += 1
    try:
        yield _user_modules
    finally:
        with _scope_lock:
            _user_modules.scope_count -= 1
            if not _user_modules.scope_count:
                _user_modules.restore()


def bypass_user_bytecode() -> None:
    """Make a worker process import user modules from source for the rest of its life."""
    sys.meta_path.insert(0, UserModules())


def _list_files_by_package() -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for name, module in sys.modules.copy().items():
        package = name.partition(".")[0]
        if package not in _PERSISTENT_PACKAGES and isinstance(module, ModuleType):
            # `getattr` would trigger the import of a lazy module.
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str):
                files.setdefault(package, []).append(file)
    return files


def _has_extension_module(files: list[str]) -> bool:
    """Such a package stays imported, because C extensions cannot be initialized twice."""
    return any(file.endswith(tuple(EXTENSION_SUFFIXES)) for file in files)


def _pop_modules(packages: set[str]) -> dict[str, ModuleType]:
    names = [name for name in sys.modules.copy() if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


def _is_installed(file: str) -> bool:
    if file.startswith(_STANDARD_LIBRARY) or "/site-packages/" in file or "/dist-packages/" in file:
        return True
    return any(file in _list_installed_files(entry) for entry in sys.path if file.startswith(entry))


@cache
def _list_installed_files(directory: str) -> set[str]:
    """Return the files that `pip install --target directory` wrote."""
    return {
        str(file.locate())
        for distribution in importlib.metadata.distributions(path=[directory])
        if distribution.read_text("RECORD")
        for file in distribution.files or ()
    }
