"""The one rule for the role of a dataset whose recipe or file states none."""

import re

from spectrove.datasets.schema import Role

_ROLE_WORDS: dict[str, Role] = {"train": "train", "val": "val", "validation": "val", "test": "test"}


def role_in_name(name: str) -> Role:
    """The last role in a name, else `train`. Held-out data is `test`, unless it is called `val`.

    >>> [role_in_name(name) for name in ("train-rig-test", "my-holdout", "val-heldout", "contest")]
    ['test', 'test', 'val', 'train']
    """
    role: Role = "train"
    for word in re.findall("h[eo]ld[-_.]?out|[a-z]+", name.lower()):
        if re.fullmatch("h[eo]ld.?out", word) and role != "val":
            role = "test"
        role = _ROLE_WORDS.get(word, role)
    return role
