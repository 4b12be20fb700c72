"""YAML and JSON documents: reading them strictly, checking their fields, and hashing them."""

import functools
import hashlib
import json
import re
from collections.abc import Hashable
from typing import Any, TypeVar

import msgspec
import yaml

from spectrove.errors import InputError, suggest

T = TypeVar("T")

MAX_BYTES = 16 << 20
MAX_DEPTH = 32
MAX_VALUES = 2_000_000


class Document(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A typed document. Raise `ValueError` with a remedy in `__post_init__` to refuse one."""


class _Loader(yaml.CSafeLoader):
    """Refuses a repeated key, which plain YAML loading lets overwrite the first silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} appears twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.value == "NO":  # Nitric oxide, which YAML 1.1 reads as false.
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, IndexError) as error:
            raise yaml.MarkedYAMLError(
                problem=f"{node.value!r:.80} is no {node.tag.rpartition(':')[2]}",
                problem_mark=node.start_mark,
            ) from error


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


# YAML 1.1 reads 1e-5 as text. Dates stay text, as they are in JSON and in any calendar.
for _side in (_Loader, _Dumper):
    _side.add_implicit_resolver(
        "tag:yaml.org,2002:float",
        re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
        list("-+.0123456789"),
    )
yaml.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_scalar, _Loader)


def parse(content: bytes | str, origin: str) -> dict[str, Any]:
    """The mapping in a YAML or JSON text. `origin` names it in messages."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{origin} is over {MAX_BYTES >> 20} MB. Is it the right file?")
    try:
        _check_extent(content, origin)
        document = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        remedy = "Correct the YAML there."
        if "cannot start any token" in problem:
            remedy = "Indent with spaces and no tabs, and quote text that starts with @, ` or %."
        raise InputError(f"{origin}{line}: {problem}. {remedy}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not YAML text. Save it as UTF-8.") from error
    if not isinstance(document, dict):
        raise InputError(f"{origin} holds no 'key: value' lines. Is it the right file?")
    return document


def _check_extent(content: bytes | str, origin: str) -> None:
    """Bound nesting, and the size with aliases written out, before anything is constructed."""
    values = 0
    anchored: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            anchored[event.anchor] = MAX_VALUES  # An alias inside its own anchor has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            anchored[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            values += anchored.get(event.anchor, 0)
        if len(unclosed) > MAX_DEPTH or values > MAX_VALUES:
            raise InputError(
                f"{origin} nests deeper than {MAX_DEPTH} levels, or holds over {MAX_VALUES:,} "
                "values. Simplify it."
            )


def convert(document: object, kind: type[T], origin: str) -> T:
    """`document` as a `kind`, or a refusal that names the file, the key and the remedy."""
    try:
        return msgspec.convert(document, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        key = place.strip(".`")
        if odd := re.fullmatch(r"Invalid enum value '(.*)' - at `key` in `\$(.*)`", problem):
            problem, place, key = f"Object contains unknown field `{odd[1]}`", odd[2], odd[2]
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
            key = f"{key}.{unknown[1]}".lstrip(".")
            problem = f"unknown key. {suggest(unknown[1], _keys(kind, place))}"
            if len(places := _places_of(unknown[1], kind)) == 1:
                problem += f" A key of this name belongs at {places.pop()}."
        elif absent := re.fullmatch(r"Object missing required field `(.*)`", problem):
            key, problem = f"{key}.{absent[1]}".lstrip("."), "this key is missing. Add it."
        elif problem.startswith("Invalid enum value"):
            value = str(_value_at(document, key))
            problem = f"{value!r} is unknown. {suggest(value, _keys(kind, place))}"
        elif " - at `key` in `$" in problem:
            key = problem.partition("`$")[2].strip(".`")
            problem = "a key reads as a number or as true or false. Put it in quotes."
        elif problem.startswith("Expected"):
            problem = f"{problem}. {_remedy(problem, _value_at(document, key))}"
        raise InputError(": ".join(filter(None, [origin, key, problem]))) from error


def _remedy(problem: str, value: object) -> str:
    if problem.endswith("got `null`"):
        return "Give it a value, or remove the key."
    if re.match(r"Expected `str( \| null)?`, got `(int|float|bool)`", problem):
        return "Put it in quotes."
    if re.match(r"Expected `array( \| null)?`, got `(int|float|str)`", problem):
        return f"Give a list, in square brackets: [{value!s:.80}]."
    return f"Change the value {value!s:.80}."


def _steps(path: str) -> list[str]:
    return re.findall(r"\[\.\.\.\]|[^.\[\]`]+", path)


def _value_at(document: Any, path: str) -> object:
    for step in _steps(path):
        if isinstance(document, dict) and step in document:
            document = document[step]
        elif isinstance(document, list) and step.isdigit():
            document = document[int(step)]
        else:
            break
    return document


def _keys(kind: type, path: str) -> set[str]:
    """The keys, or the literal values, that `kind` allows at `path`."""
    import msgspec.inspect as types

    def allowed(at: types.Type, steps: list[str]) -> set[str]:
        match at:
            case types.UnionType():
                return {key for option in at.types for key in allowed(option, steps)}
            case types.Metadata():
                return allowed(at.type, steps)
            case types.LiteralType():
                return set(map(str, at.values))
            case types.DictType() if not steps:
                return allowed(at.key_type, steps)
            case types.DictType():
                return allowed(at.value_type, steps[1:])
            case types.CollectionType():
                return allowed(at.item_type, steps[1:])
            case types.StructType():
                fields = {field.encode_name: field.type for field in at.fields}
                if not steps:
                    return set(fields)
                return allowed(fields[steps[0]], steps[1:]) if steps[0] in fields else set()
        return set()

    return allowed(types.type_info(kind), _steps(path))


def _places_of(name: str, kind: type) -> set[str]:
    """The paths at which `kind` allows a key called `name`."""
    import msgspec.inspect as types

    def places(at: types.Type, path: str) -> set[str]:
        match at:
            case types.UnionType():
                return {place for option in at.types for place in places(option, path)}
            case types.DictType():
                return places(at.value_type, f"{path}NAME.")
            case types.StructType() if path.count(".") < MAX_DEPTH:
                found = {path + name for field in at.fields if field.encode_name == name}
                return found.union(*(places(f.type, f"{path}{f.encode_name}.") for f in at.fields))
        return set()

    return places(types.type_info(kind), "")


_fields = functools.cache(msgspec.structs.fields)


def stated(value: object) -> Any:
    """`value` with each `Document` as a dict of the fields that differ from their defaults.

    msgspec itself leaves out only the very object that is the default, and not an equal one.
    """
    if isinstance(value, dict):
        return {key: stated(item) for key, item in value.items()}
    if not isinstance(value, Document):
        return [stated(item) for item in value] if isinstance(value, list | tuple) else value
    config = value.__struct_config__
    fields = {config.tag_field: config.tag} if config.tag_field else {}
    for field in _fields(type(value)):
        own, factory = getattr(value, field.name), field.default_factory
        default = field.default if factory is msgspec.NODEFAULT else factory()
        if own != default or not config.omit_defaults:
            fields[field.encode_name] = stated(own)
    return fields


def to_yaml(document: object) -> str:
    """YAML that `parse` reads back as the same values, with defaults left out."""
    plain = msgspec.json.decode(msgspec.json.encode(stated(document)))
    return yaml.dump(
        plain,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=96,
    )


def content_hash(document: object) -> str:
    """SHA-256 of canonical JSON: keys sorted, defaults left out, and 1.0 written as 1.

    >>> content_hash({"a": 1.0, "b": 2}) == content_hash({"b": 2, "a": 1})
    True
    """
    canonical = _with_whole_numbers(msgspec.to_builtins(stated(document)))
    text = json.dumps(canonical, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _with_whole_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
