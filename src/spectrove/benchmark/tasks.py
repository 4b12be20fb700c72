"""What the core asks of a family whose datasets are cut from a user's own files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from spectrove import plugins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.io.addresses import Location

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from spectrove.audit.findings import Finding


class StaleError(InputError):
    """A pinned contract's files no longer give its datasets."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"{self.cause} Restore what was pinned, or pin the new data with `spectrove contract "
            "check`, after raising the version if the contract is registered."
        )


class FieldTask(ABC):
    """A task on fields, such as a forecast. It is declared under `spectrove.tasks`."""

    @abstractmethod
    def draft(self, task: str, name: str, options: Mapping[str, str], out: Location) -> str:
        """A first contract as commented YAML, for the file `out`, from `new_contract`'s options."""

    @abstractmethod
    def cut(
        self, contract: BenchmarkContract, files: Mapping[str, str], context: Context
    ) -> BenchmarkContract:
        """Cut the datasets that the root lacks from `files`, and return the contract with pins.

        A contract that is pinned already keeps its pins, or raises `StaleError`.
        """

    @abstractmethod
    def is_cut(self, draft: BenchmarkContract, files: Mapping[str, str], context: Context) -> bool:
        """Whether the root already holds the datasets that `cut` would make of a draft."""

    @abstractmethod
    def chain(
        self, first: BenchmarkContract, second: BenchmarkContract, name: str, context: Context
    ) -> BenchmarkContract:
        """An unpinned contract with the inputs of `first` and the labels of `second`."""

    @abstractmethod
    def audit_checks(
        self, contract: BenchmarkContract, context: Context
    ) -> list[Callable[[], Iterable["Finding"]]]:
        """Checks for leaks, beyond those that the audit makes of any contract."""

    @abstractmethod
    def plot(self, contract: BenchmarkContract, context: Context) -> "Figure":
        """A map of where and when the contract's splits are."""


def field_task(name: str) -> FieldTask:
    """The task of that name. Fields under a general task, such as regression, get the default."""
    is_declared = name in plugins.built_in("tasks") or name in plugins.names("tasks")
    task: FieldTask = plugins.load("tasks", name if is_declared else "default")()
    return task
