"""The one rule for the role of a dataset whose recipe or file states none."""

import re

from spectrove.errors import InputError
from spectrove.store.schema import Role

_ROLE_WORDS: dict[str, Role] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "validation": "val",
    "test": "test",
}
_HELD_OUT = re.compile(r"(hold|held) ?(out|back)|withheld")
_MAYBE_NOT_TRAINING = re.compile(
    r"(?<!\bcon)(?<!\bla)test|\b(eval|valid|valset|dev\b|blind|hidden|secret|private|unseen)"
)


def role_in_name(name: str, remedy: str) -> Role | None:
    """The role that a name gives, or `None` if nothing in it points to one.

    A training set's labels are public. So a name that leaves doubt is refused, and `remedy` says
    how to state the role.

    >>> [role_in_name(name, "") for name in ("d-val", "MyTest2", "t3-heldout", "methane")]
    ['val', 'test', 'test', None]
    """
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    roles = {_ROLE_WORDS[word] for word in words if word in _ROLE_WORDS}
    if not roles and "heldout" in words:
        return "test"
    text = " ".join(words)
    if len(roles) > 1:
        problem = f"names the roles {' and '.join(sorted(roles))}"
    elif (roles <= {"train"} and _HELD_OUT.search(text)) or (
        not roles and _MAYBE_NOT_TRAINING.search(text)
    ):
        problem = "suggests data that is held out from training"
    else:
        return roles.pop() if roles else None
    raise InputError(
        f"The name {name!r} {problem}, and only a test split hides its labels. {remedy}"
    )


def recipe_role(name: str, origin: str) -> Role:
    """The role of a recipe that has no `role` key."""
    remedy = f"Add `role: train`, `role: val` or `role: test` to {origin}."
    return role_in_name(name, remedy) or "train"
