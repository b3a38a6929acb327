"""Parse a scenario file into dictionaries, lists and strings, with the location of every key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ledger.errors import InputError, Problem
from ledger.files import read_limited_bytes
from ledger.scenario.quantities import ParseError
from ledger.scenario.shorthand import check_price_currency, expand_shorthand, merge_shorthand
from ledger.text import normalize_name

MAX_FILE_BYTES = 1_000_000
_MAX_VALUE_COUNT = 50_000  # after aliases are expanded
_MAX_DEPTH = 12
TAB_ADVICE = " Indent with spaces, not tabs."
_ADVICE_BY_YAML_ERROR = {
    "'\\t'": TAB_ADVICE,
    "mapping values": " Check the indentation, and put text that has a colon in quotes.",
}

KeyPath = tuple[str | int, ...]


class LineLocation(str):
    """A location string such as plan.yaml:12, which also stores its 1-based `line` number."""

    line: int

    @classmethod
    def from_line(cls, origin: str, line: int) -> LineLocation:
        """Return the location of the 1-based `line` in the file `origin`."""
        location = cls(f"{origin}:{line}")
        location.line = line
        return location


def format_key_path(path: KeyPath) -> str:
    """Return `path` as a dotted key, such as phases.0.tokens."""
    return ".".join(map(str, path))


def normalize_key(key: str) -> str:
    """Return `key` in the schema's spelling: `Sequence Length` and `sequence-length` become `sequence_length`."""
    return "_".join(key.lower().replace("-", " ").split())


class Document:
    """A parsed scenario file. Its scalars are strings or None, so a name such as `no` or `1e3` is not coerced."""

    def __init__(self, data: dict[str, Any], origin: str, directory: Path = Path()) -> None:
        self.data, self.origin, self.directory = data, origin, directory
        self.locations: dict[KeyPath, str] = {}
        self.problems: list[Problem] = []
        self.referenced_files: list[Path] = []  # input files, which outputs must not overwrite

    def get_location(self, path: KeyPath) -> str:
        """Return the location of the key at `path` or, if that key is missing, of its nearest ancestor."""
        return next(
            (self.locations[path[:length]] for length in range(len(path), -1, -1) if path[:length] in self.locations),
            self.origin,
        )

    def with_values(self, values: Mapping[str, Any], option: str) -> Document:
        """Return a copy with the dotted keys of `values` set. Their location in problems is `option` and the key."""
        document = Document(dict(self.data), self.origin, self.directory)
        document.locations, document.problems = dict(self.locations), list(self.problems)
        document.referenced_files = self.referenced_files
        for key, value in values.items():
            try:
                document._set_value([normalize_key(segment) for segment in key.split(".")], value, f"{option} {key}")
            except ParseError as error:
                document.problems.append(Problem(f"{option} {key}", str(error), code=error.code))
            except ValueError as error:
                document.problems.append(Problem(f"{option} {key}", str(error), code="unknown_list_entry"))
        return document

    def _set_value(self, segments: list[str], value: Any, location: str) -> None:
        """Set the key that `segments` address to `value`, and record its `location`. Ancestors are copied on write."""
        container: Any = self.data
        path: KeyPath = ()
        for depth, segment in enumerate(segments):
            key: Any = (
                find_entry_index(container, segment, format_key_path(path)) if isinstance(container, list) else segment
            )
            path = (*path, key)
            child = container[key] if isinstance(container, list) else container.get(key)
            if depth == len(segments) - 1:
                if path[:-1] == ("models",) and isinstance(child, dict) and isinstance(value, str) and "name" in child:
                    value = expand_shorthand("model", value) | {"name": child["name"]}  # entries reference it by name
                container[key] = merge_shorthand(str(key), child, value)
                is_merged = container[key] is not value
                if is_merged and key == "price":
                    check_price_currency(self.data, child)
                for changed_path in (
                    [(*path, name) for name in expand_shorthand(str(key), value)] if is_merged else [path]
                ):
                    self.locations = {
                        known_path: known_location
                        for known_path, known_location in self.locations.items()
                        if known_path[: len(changed_path)] != changed_path
                    }
                    self.locations[changed_path] = location
            elif isinstance(child, dict | list):
                container[key] = container = child.copy()
            elif child is None and key == "parts" and container.keys() & {"preset", "config"}:
                container[key] = container = {}  # overrides for the referenced shape's parts, not yet loaded
            elif child is None and segments[depth + 1].isdecimal():
                container[key] = container = []
            else:
                container[key] = container = {} if child is None else expand_shorthand(str(key), child)


def find_entry_index(entries: list[Any], selector: str, list_path: str) -> int:
    """Return the index in `entries` that `selector` refers to: a 0-based index or an entry's name.

    An index equal to the length appends an empty entry. Raise ValueError, naming `list_path`, unless one entry matches.
    """
    if selector.isdecimal() and int(selector) <= len(entries):
        if int(selector) == len(entries):
            entries.append({})
        return int(selector)
    matching_indices = [
        index
        for index, entry in enumerate(entries)
        if isinstance(entry, dict) and normalize_name(str(entry.get("name"))) == normalize_name(selector)
    ]
    if len(matching_indices) != 1:
        raise ValueError(f"{list_path} has {len(entries)} entries, numbered from 0; found {selector!r}.")
    return matching_indices[0]


def read_document(path: Path) -> Document:
    """Return the parsed scenario file at `path`. Files that it references resolve against its directory."""
    document = parse_document(read_limited_bytes(path, MAX_FILE_BYTES, "a scenario"), str(path))
    document.directory = path.parent
    return document


def parse_document(data: bytes, origin: str) -> Document:
    """Return the document for the YAML bytes `data`. `origin` is the file name used in locations."""
    document = Document({}, origin)
    try:
        # Text pasted from a web page has no-break spaces, which YAML does not treat as whitespace.
        root = YAML(typ="safe", pure=True).compose(data.replace("\u00a0".encode(), b" "))
    except MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = next((text for fragment, text in _ADVICE_BY_YAML_ERROR.items() if fragment in str(error.problem)), "")
        context = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(
            Problem(
                f"{origin}:{line_number}",
                f"invalid YAML: {error.problem}{context}.{advice}",
                code="invalid_syntax",
            )
        ) from None
    except (YAMLError, ValueError, AssertionError) as error:  # the last two: invalid escapes and directives
        reason = str(error).splitlines()[0]
        message = f"cannot be decoded as YAML ({reason}). Save it as UTF-8."
        raise InputError(Problem(origin, message, code="invalid_encoding")) from None
    except RecursionError:
        raise InputError(
            Problem(origin, "YAML nesting exceeds the parser's recursion limit.", code="parser_limit_exceeded")
        ) from None
    if root is None or root.id != "mapping":
        message = (
            "a scenario is a YAML mapping with model, hardware, goodput and phases. `flops-ledger init` writes one."
        )
        raise InputError(Problem(f"{origin}:1", message, code="not_a_scenario"))
    document.locations[()] = LineLocation.from_line(origin, root.start_mark.line + 1)
    document.data = _NodeConverter(document).convert_node(root, ())
    return document


class _NodeConverter:
    """Converts YAML nodes to dictionaries, lists and strings, and records their locations in `document`."""

    def __init__(self, document: Document) -> None:
        self.document, self.value_count = document, 0

    def _get_location(self, node: Any) -> str:
        return LineLocation.from_line(self.document.origin, node.start_mark.line + 1)

    def convert_node(self, node: Any, path: KeyPath, depth: int = 0) -> Any:
        """Return the Python value of `node`, which is at `path` and nested `depth` levels deep."""
        self.value_count += 1
        if self.value_count > _MAX_VALUE_COUNT or depth > _MAX_DEPTH:
            limits = f"{_MAX_VALUE_COUNT:,} values or {_MAX_DEPTH} levels"
            message = f"with its aliases expanded, the file has more than {limits}."
            raise InputError(Problem(self._get_location(node), message, code="limit_exceeded"))
        if node.id == "scalar":
            return None if str(node.tag).endswith(":null") or not node.value.strip() else node.value
        if node.id == "mapping":
            return self._convert_mapping(node, path, depth + 1)
        for index, item in enumerate(node.value):
            self.document.locations[(*path, index)] = self._get_location(item)
        return [self.convert_node(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]

    def _convert_mapping(self, node: Any, path: KeyPath, depth: int) -> dict[str, Any]:
        """Return the mapping `node` as a dictionary. Explicit keys override those from a `<<` merge key."""
        merged_keys: dict[str, Any] = {}
        explicit_keys: dict[str, Any] = {}
        previous_key, previous_end_offset = "", 0
        for key_node, value_node in node.value:
            key = normalize_key(key_node.value) if key_node.id == "scalar" else "?"
            if key == "<<":
                for source in value_node.value if value_node.id == "sequence" else [value_node]:
                    inherited = self.convert_node(source, path, depth)
                    merged_keys = (inherited if isinstance(inherited, dict) else {key: inherited}) | merged_keys
            elif key_node.start_mark.index == previous_end_offset + 1 and _is_number_continuation(
                key_node, value_node, explicit_keys.get(previous_key)
            ):
                explicit_keys[previous_key] += f",{key_node.value}"
            elif key in explicit_keys:
                message = (
                    f"{format_key_path((*path, key))} is a duplicate key, "
                    f"first defined at {self.document.get_location((*path, key))}."
                )
                self.document.problems.append(Problem(self._get_location(key_node), message, code="duplicate_key"))
            else:
                self.document.locations[(*path, key)] = self._get_location(key_node)
                explicit_keys[key], previous_key = self.convert_node(value_node, (*path, key), depth), key
            previous_end_offset = (value_node if value_node.value else key_node).end_mark.index
        return merged_keys | explicit_keys


def _is_number_continuation(key_node: Any, value_node: Any, previous_value: Any) -> bool:
    """Return whether `key_node` holds the remaining digits of the number in `previous_value`.

    In a flow mapping, YAML splits `{width: 4,096}` at the comma, into `width: 4` and a key `096`.
    """
    is_key_without_value = key_node.id == value_node.id == "scalar" and not value_node.value
    return (
        is_key_without_value
        and key_node.value[:1].isdigit()
        and isinstance(previous_value, str)
        and previous_value[-1].isdigit()
    )
