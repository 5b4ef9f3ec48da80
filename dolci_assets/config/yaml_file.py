"""YAML 1.2, in which Norwegian `no` is text and a repeated key is an error."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import ReaderError

from dolci_assets.errors import InputError

MAX_BYTES = 1 << 20
MAX_DEPTH = 50


def read_yaml(path: Path) -> Any:
    yaml = YAML()
    yaml.Constructor, yaml.max_depth = _Constructor, MAX_DEPTH
    try:
        if path.stat().st_size > MAX_BYTES:
            raise YAMLError(f"it is over {MAX_BYTES >> 20} MB")
        with path.open("rb") as file:
            return yaml.load(file)
    except ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8: {error}") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path} is not valid YAML{_format_hint(path)}: {error}") from None


def _format_hint(path: Path) -> str:
    """Return a hint about invisible characters that may have caused a syntax error."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES)
    if "\xa0".encode() in content:
        return " (it has a no-break space)"
    return " (indent with spaces)" if b"\t" in content else ""


class _SourceTextNumber:
    """A number whose `str` is its YAML literal, as text fields need for 0123 or 1.10."""

    _source_text: str

    def set_source_text(self, source_text: str) -> Self:
        self._source_text = source_text
        return self

    def __str__(self) -> str:
        return self._source_text


class _Int(_SourceTextNumber, int):
    pass


class _Float(_SourceTextNumber, float):
    pass


class _Constructor(RoundTripConstructor):
    def construct_document(self, node: Node) -> Any:
        for child in _walk_nodes(node):
            # Keys are strings, so that the releases 1.1 and 1.10 are distinct.
            for key, _ in child.value if isinstance(child, MappingNode) else ():
                if isinstance(key, ScalarNode) and key.value != "<<":
                    key.tag = "tag:yaml.org,2002:str"
        return super().construct_document(node)

    def construct_object(self, node: Node, deep: bool = False) -> Any:
        match str(node.tag).removeprefix("tag:yaml.org,2002:"):
            case "int":
                return _Int(self.construct_yaml_int(node)).set_source_text(node.value)
            case "float":
                return _Float(self.construct_yaml_float(node)).set_source_text(node.value)
            case "timestamp" | "value":
                return node.value
        return super().construct_object(node, deep)


def _walk_nodes(root: Node) -> Iterator[Node]:
    """Yield every node. Limit the size and depth, because aliases can be nested or cyclic."""
    size, pending = 0, [(root, 0)]
    while pending:
        node, depth = pending.pop()
        size += 1 + len(node.value)
        if size > MAX_BYTES or depth > MAX_DEPTH:
            raise YAMLError(f"its aliases expand to over {MAX_BYTES >> 20} MB, or are cyclic")
        yield node
        if isinstance(node, MappingNode):
            pending += [(child, depth + 1) for pair in node.value for child in pair]
        elif not isinstance(node, ScalarNode):
            pending += [(child, depth + 1) for child in node.value]
