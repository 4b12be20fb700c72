"""The errors that a user can put right. Each message gives the value and the remedy."""

import difflib
import functools
import importlib
import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from types import ModuleType, UnionType
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

P = ParamSpec("P")
R = TypeVar("R")

# `pathlib` leaves one slash of "://". One letter before the colon is a Windows drive.
_SCHEME = r"(?P<scheme>(?<=[A-Za-z\d]{2}):/{1,2})(?!/)"
_USER = r"[^/\s:?\[]+:(?!\d+(?:[/?#\s.,:;'\")]|$)|[\s:])"  # Not a host and its port.
# A password may hold spaces or slashes, and a message may have cut it short.
_CREDENTIALS = re.compile(
    rf"{_SCHEME}(?:{_USER}(?:[^/\n]*@|[^\s?]*@|[^\s/'\"]+)|[^/\s?]*@)",
)
_QUERY = re.compile(rf"({_SCHEME}[^\s?]*)\?[^\s'\"]+")
_ACCEPTED: dict[frozenset[Any], str] = {
    frozenset([bool]): "True or False",
    frozenset([str]): "text",
    frozenset([str, os.PathLike]): "a path or a URL",
    frozenset([Mapping]): "a dict",
}


def without_credentials(text: str) -> str:
    """`text` without the user, password and query of any URL in it.

    >>> without_credentials("Can't read https://me:secret@example.org/a?signature=secret now")
    "Can't read https://example.org/a now"
    """
    return _QUERY.sub(r"\1", _CREDENTIALS.sub(r"\g<scheme>", text))


class SpectroveError(Exception):
    """The base of every refusal; the command line prints these without a traceback.

    Its message never shows the credentials in a URL.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_credentials(x) if isinstance(x, str) else x for x in args))


class InputError(SpectroveError, ValueError):
    """A recipe, contract, prediction file or argument is wrong."""


class PluginError(InputError):
    """A generator, metric, baseline or other plug-in is not installed, or can't be loaded."""


class MissingError(SpectroveError, FileNotFoundError):
    """A dataset, contract or file is not where it was looked for."""


class IntegrityError(SpectroveError):
    """Stored data differs from its manifest, or from what a contract pins."""


class GatedError(SpectroveError):
    """The data is in a private root that the caller does not have."""


class StorageError(SpectroveError, OSError):
    """A disk or server refused a request, or kept failing."""


class DeniedError(StorageError):
    """A server refused the caller's credentials, or the lack of them."""


class ListingError(StorageError):
    """A folder can't be listed, so nobody knows which files it holds."""


class UnsupportedError(StorageError):
    """A store does not implement a kind of request."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a name that is not among `choices`.

    >>> suggest("rigde", ["ridge", "wing-poly"])
    "Did you mean 'ridge'?"
    """
    known = sorted(choices)
    if close := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Use one of: {first_few(known, 20)}."


def first_few(values: Iterable[object], limit: int = 5) -> str:
    """A short list for a message.

    >>> first_few(range(7), 3)
    '0, 1, 2 and 4 more'
    """
    listed = list(values)
    shown = ", ".join(map(str, listed[:limit]))
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"


def wrong_type(argument: str, value: object, accepted: str) -> InputError:
    """The error for an argument of a type that a public function does not take.

    >>> print(wrong_type("root", 7, "a path or a URL"))
    root can't be of the type int. Give a path or a URL.
    """
    return InputError(f"{argument} can't be of the type {type(value).__name__}. Give {accepted}.")


def check_types(allowed: Any, accepted: str, /, **arguments: object) -> None:
    """Raise `wrong_type` for the first argument that is no instance of `allowed`."""
    for argument, value in arguments.items():
        if not isinstance(value, allowed):
            raise wrong_type(argument, value, accepted)


def checks_arguments(function: Callable[P, R]) -> Callable[P, R]:
    """Make a public function refuse wrong types for its flags, text, addresses and dicts.

    The text "no" would otherwise count as true for `replace`.
    """
    code, hints = function.__code__, function.__annotations__

    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        positional = zip(code.co_varnames[: code.co_argcount], arguments, strict=False)
        for name, value in (*positional, *options.items()):
            hint = hints.get(name)
            members = get_args(hint) if isinstance(hint, UnionType) else [hint]
            kinds: Any = tuple(get_origin(kind) or kind for kind in members)
            if accepted := _ACCEPTED.get(frozenset(kinds) - {type(None)}):
                is_flag = bool in kinds and isinstance(value, Hashable) and value in (True, False)
                if not (is_flag or isinstance(value, kinds)):
                    raise wrong_type(name, value, accepted)
        return function(*arguments, **options)

    return call


def whole_number(argument: str, value: Any, least: int) -> int:
    """An argument that must be a whole number, `least` or more."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{argument} is {value!r:.80}. Use a whole number, {least} or more.")
    return int(value)


def as_address(argument: str, value: object) -> str:
    """An argument that must be a path or a URL, as text."""
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(argument, value, "a path or a URL")
    return os.fsdecode(value)


def as_names(argument: str, value: object) -> list[str]:
    """An argument that is one name or several, as a list."""
    names: list[Any] = (
        list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    )
    for name in names:
        if not isinstance(name, str):
            raise wrong_type(argument, name, "a name, or a list of names")
    return names


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SpectroveError(
            f"This needs {error.name}, which is not installed. Install spectrove's {extra!r} "
            f"extra: pip install '.[{extra}]' in a clone."
        ) from error
