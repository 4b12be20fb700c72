"""Who may write a dataset's name in a root: one build or mirror, and its exact twins."""

from dataclasses import dataclass
from typing import Self

from spectrove.errors import InputError, SpectroveError
from spectrove.store.root import Root

REMEDY = "Pass --replace to overwrite it, or use another name or root."
_UNFINISHED = "_unfinished"


class OvertakenError(SpectroveError):
    """Another writer of the same name has finished, or has taken over."""


@dataclass(frozen=True)
class Claim:
    """A folder that names its owner, and holds the owner's unfinished work."""

    roots: tuple[Root, ...]
    """The first has the owner's name; each may have work in the folder."""
    name: str
    owner: bytes
    """A hash of all that settles the bytes to be written."""
    resumed: bool = False

    @classmethod
    def take(cls, roots: tuple[Root, ...], name: str, owner: bytes, *, replace: bool) -> Self:
        fresh = cls(roots, name, owner)
        while not fresh.root.create(fresh._owner_key, owner):
            holder = fresh._holder()
            if holder == owner:
                return cls(roots, name, owner, resumed=True)
            if holder is not None and not replace:
                raise InputError(
                    f"{roots[-1]} has an unfinished build or mirror of {name}, with another "
                    f"recipe or layout. {REMEDY}"
                )
            if holder is not None:
                fresh._clear()
        return fresh

    @property
    def root(self) -> Root:
        return self.roots[0]

    @property
    def key(self) -> str:
        return f"{_UNFINISHED}/{self.name}"

    @property
    def _owner_key(self) -> str:
        return f"{self.key}/owner"

    def _holder(self) -> bytes | None:
        return self.root.read_if_present(self._owner_key)

    def _clear(self) -> None:
        for root in dict.fromkeys(self.roots):
            root.remove(self.key)

    @property
    def is_held(self) -> bool:
        return self._holder() == self.owner

    def check(self) -> None:
        if not self.is_held:
            raise OvertakenError(
                f"Another build or mirror of {self.name} has taken over. Wait for it."
            )

    def release(self) -> None:
        if self._holder() in (self.owner, None):
            self._clear()
