"""YAML and JSON documents: reading them strictly, checking their fields, and hashing them."""

import functools
import hashlib
import json
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from spectrove.errors import InputError, suggest

T = TypeVar("T")

MAX_BYTES = 16 << 20
MAX_DEPTH = 32
MAX_VALUES = 2_000_000

# By how msgspec's message begins. The faulty value takes the place of the braces.
_REMEDIES = {
    r"Expected .*got `null`$": ". Give it a value, or remove the key.",
    r"Expected `str( \| null)?`, got `(int|float|bool)`": ". Put it in quotes.",
    r"Expected `array( \| null)?`, got `(int|float|str)`": (
        ". Give a list, in square brackets: [{!s:.80}]."
    ),
    "Expected": ". Change the value {!s:.80}.",
}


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
    """Quotes whatever text `_Loader` would read as a number."""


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
        key, problem = _explained(str(error), document, kind)
        raise InputError(": ".join(filter(None, [origin, key.lstrip("."), problem]))) from error


def _explained(message: str, document: Any, kind: type) -> tuple[str, str]:
    """From msgspec's message, the path of the faulty key, and the problem with its remedy."""
    problem, is_in_key, path = [*re.split(r" - at (`key` in )?`\$(.*)`$", message), "", ""][:3]
    value = document
    for step in re.findall(r"[^.\[\]]+", path.partition("[...]")[0]):
        with suppress(LookupError, TypeError, ValueError):
            value = value[int(step) if isinstance(value, list) else step]
    names = set(_names(inspect.type_info(kind), ""))
    allowed = {name for at, name, _ in names if at == re.sub(r"\[\d+\]", "[]", path)}
    quoted = re.split("[`']", problem, maxsplit=1)[-1][:-1]
    if "unknown field" in problem or (is_in_key and problem.startswith("Invalid enum")):
        places = [f"{at}.{name}" for at, name, is_key in names if is_key and name == quoted]
        places = [place[1:].replace("[...]", ".NAME") for place in places if "[]" not in place]
        hint = f" A key of this name belongs at {places[0]}." if len(places) == 1 else ""
        return f"{path}.{quoted}", f"unknown key. {suggest(quoted, allowed)}{hint}"
    if problem.startswith("Object missing required field"):
        return f"{path}.{quoted}", "this key is missing. Add it."
    if problem.startswith("Invalid enum value"):
        word = problem.removeprefix("Invalid enum value ").strip("'")
        return path, f"{word!r} is unknown. {suggest(word, allowed)}"
    if is_in_key:
        return path, "a key reads as a number or as true or false. Put it in quotes."
    remedies = (remedy for pattern, remedy in _REMEDIES.items() if re.match(pattern, problem))
    return path, problem + next(remedies, "").format(value)


def _names(kind: Any, path: str) -> Iterator[tuple[str, str, bool]]:
    """Each key and literal value in a type: its path, itself, and whether it is a key."""
    match kind:
        case inspect.UnionType():
            for option in kind.types:
                yield from _names(option, path)
        case inspect.Metadata():
            yield from _names(kind.type, path)
        case inspect.LiteralType():
            yield from ((path, str(value), False) for value in kind.values)
        case inspect.DictType():
            yield from _names(kind.key_type, path)
            yield from _names(kind.value_type, f"{path}[...]")
        case inspect.CollectionType():
            yield from _names(kind.item_type, f"{path}[]")
        case inspect.StructType() if path.count(".") < MAX_DEPTH:
            for field in kind.fields:
                yield path, field.encode_name, True
                yield from _names(field.type, f"{path}.{field.encode_name}")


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
    text = json.dumps(msgspec.to_builtins(stated(document)), sort_keys=True)
    whole = json.loads(text, parse_float=lambda x: int(f) if (f := float(x)).is_integer() else f)
    return hashlib.sha256(json.dumps(whole, separators=(",", ":")).encode()).hexdigest()
