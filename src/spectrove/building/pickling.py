"""Sending the classes of a script or notebook to another process, with their typed fields."""

import inspect
import io
import pickle
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import msgspec


def dumps(value: object) -> bytes:
    """As `cloudpickle.dumps`, which would drop the fields of a metric or a recipe class."""
    _Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


class SentWhole:
    """A base class for an object that holds a user's classes or functions, and so needs `dumps`."""

    def __getstate__(self) -> bytes:
        return dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, kind: Any) -> Any:
        is_struct = isinstance(kind, type) and issubclass(kind, msgspec.Struct)
        if not is_struct or (kind.__module__ != "__main__" and "<locals>" not in kind.__qualname__):
            return super().reducer_override(kind)
        own = [f for f in msgspec.structs.fields(kind) if f.name in inspect.get_annotations(kind)]
        parameters = inspect.signature(kind).parameters
        kw_only = any(parameters[f.name].kind is inspect.Parameter.KEYWORD_ONLY for f in own)
        skipped = {"__slots__", "__annotations__", *kind.__struct_fields__}
        members = {name: member for name, member in vars(kind).items() if name not in skipped}
        # Methods come after the class itself, since they may refer to it.
        shape = kind.__name__, kind.__bases__, own, kw_only, "__post_init__" in members
        return _with_fields, shape, members, None, None, _add_members


def _with_fields(
    name: str, bases: tuple[type, ...], own: list[Any], kw_only: bool, has_hook: bool
) -> type:
    make: Any = msgspec.field
    fields = [
        (f.name, f.type, make(default=f.default, default_factory=f.default_factory)) for f in own
    ]
    # msgspec looks for this hook only as the class is made. It finds the real one when called.
    hook = {"__post_init__": lambda self: type(self).__post_init__(self)} if has_hook else {}
    return msgspec.defstruct(name, fields, bases=bases, namespace=hook, kw_only=kw_only)


def _add_members(kind: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        setattr(kind, name, member)
