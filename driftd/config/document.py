"""YAML to plain data that remembers its lines.

Scalars stay text until the schema says what they are, so `NO` is Norway and `010` keeps its zero.
"""

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from driftd.errors import InputError

Key = tuple[str | int, ...]

MAX_BYTES = 2**20
MAX_VALUES = 100_000  # with aliases expanded; a thousand monitors need a tenth of that
MAX_DEPTH = 20

_NULLS = ("", "~", "null", "Null", "NULL")
_PLACEHOLDER = re.compile(r"\$(\$?)\{([^}]*)\}")
_CURLY_QUOTES = re.compile("[\u2018-\u201f]")

# By a pattern for PyYAML's own words, which may quote a password.
_ADVICE = {
    r"character '\\t'": "indent with spaces, not tabs",
    "character '`'": "remove the ``` lines around the config",
    "alias|anchor|a tag|undefined|character '[@%]'": "a value that starts with *, &, !, @ or % needs quotes",
    "expected ':'": "write each line as `key: value`, with a space after the colon",
    "mapping values are not allowed": (
        "check this line's indentation, and that the line above has a space after its colon; "
        "a value that holds ': ' needs quotes"
    ),
}


class _Loader(yaml.BaseLoader):
    """Any kind of space separates, as in text from a web page. Inside a value each stays what it is."""

    def peek(self, index: int = 0) -> str:
        char: str = super().peek(index)
        indenting = self.allow_simple_key and not self.flow_level  # where a tab's width would matter
        return " " if unicodedata.category(char) == "Zs" or (char == "\t" and not indenting) else char


class Document:
    def __init__(self, path: Path, ignore: tuple[str, ...] = ()) -> None:
        """`ignore` names top-level keys to leave unread, so that their secrets need not be at hand."""
        self.path = path
        self.ignore = ignore
        self.lines: dict[Key, int] = {}
        self._values = 0
        root = self._compose()
        self.data = {} if root is None else self._convert(root, ())

    def place(self, key: Key) -> str:
        """`file:line: a.b[0].c`, with the line of the nearest enclosing key that is written."""
        line = next((self.lines[key[:size]] for size in range(len(key), 0, -1) if key[:size] in self.lines), None)
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")
        return str(self.path) + (f":{line}" if line else "") + (f": {name}" if name else "")

    def _error(self, key: Key, cause: str) -> InputError:
        return InputError(f"{self.place(key)}: {cause}")

    def _compose(self) -> yaml.Node | None:
        try:
            with self.path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise self._error((), "a config may be at most 1 MiB; is this a data file?")
            root: yaml.Node | None = yaml.compose(content, _Loader)
        except OSError as error:
            raise self._error((), str(error.strerror)) from None
        except yaml.MarkedYAMLError as error:
            raise InputError(f"{self.path}:{_explain(error)}") from None
        except yaml.reader.ReaderError as error:
            raise self._error((), f"not UTF-8 text at byte {error.position}; save it as UTF-8") from None
        except RecursionError:
            raise self._error((), f"nested more than {MAX_DEPTH} levels deep") from None
        return root

    def _convert(self, node: yaml.Node, key: Key, depth: int = 0) -> Any:
        self.lines.setdefault(key, node.start_mark.line + 1)
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise self._error(key[:1], f"more than {MAX_DEPTH} levels deep or {MAX_VALUES} values, counting aliases")
        if not node.tag.startswith("tag:yaml.org"):
            raise self._error(key, "a value that starts with ! needs quotes")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*key, index), depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode) and node.style is None:
            if node.value in _NULLS:
                return None
            if _CURLY_QUOTES.match(node.value):
                raise self._error(key, "curly quotes would be part of the value; type straight ones")
        return _PLACEHOLDER.sub(lambda match: self._expand(match, key), node.value)

    def _mapping(self, node: yaml.MappingNode, key: Key, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for name_node, value in node.value:
            name = name_node.value
            if not isinstance(name, str):
                raise self._error(key, "a key must be plain text; a value with {braces} needs quotes")
            if name == "<<":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(base, yaml.MappingNode):
                        raise self._error(key, "<< takes a mapping, or a list of them")
                    merged = self._convert(base, key, depth) | merged
            elif key or name not in self.ignore:
                earlier, self.lines[*key, name] = self.lines.get((*key, name)), name_node.start_mark.line + 1
                if name in own:
                    raise self._error((*key, name), f"given twice; the first is on line {earlier}")
                own[name] = self._convert(value, (*key, name), depth)
        return merged | own

    def _expand(self, match: re.Match[str], key: Key) -> str:
        """`${NAME}`, `${NAME:-default}` or `${file:path}`; `$${` is a literal `${`."""
        escaped, inside = match.groups()
        if escaped:
            return match[0][1:]
        if inside.startswith("file:"):
            secret = self.path.parent / inside.removeprefix("file:").strip()
            try:
                return secret.read_text("utf-8-sig").rstrip("\r\n")
            except (OSError, ValueError) as error:
                raise self._error(key, f"cannot read {secret}: {getattr(error, 'strerror', 'not UTF-8')}") from None
        name, has_default, default = inside.partition(":-")
        if has_default:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise self._error(key, f"the environment variable {name} is not set")
        return os.environ[name]


def _explain(error: yaml.MarkedYAMLError) -> str:
    """`line: cause`."""
    words = f"{error.context}: {error.problem}"
    if advice := next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, words)), None):
        mark, cause = error.context_mark or error.problem_mark, advice
    else:
        start = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        mark, cause = error.problem_mark, f"{error.problem}{start}"
    return f"{mark.line + 1 if mark else 1}: not valid YAML: {cause}"
