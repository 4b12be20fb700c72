"""Checking a contract against its task, hashing its files, and naming its datasets."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import TRACKS, CarrierKind, DataPlan, FileRole
from spectrove.documents import content_hash
from spectrove.errors import InputError, suggest
from spectrove.io.file_hash import file_hash

CUT_FORMAT = 2
"""The edition of the rules by which new datasets are cut."""
RESERVED_NAMES = {
    *("time", "lat", "lon", "obs", "platform_id", "domain", "member", "latent", "component"),
    *("init_time", "lead_time", "valid_time", "history", "state"),
    *("observed", "observation", "prior", "window"),
}
_RECIPE_KEYS = ("task", "data", "splitter", "correlation_km", "correlation_days", "cut_format")


class TaskRules(NamedTuple):
    """What a task predicts, and what its contract may hold."""

    output: CarrierKind
    inputs: tuple[str, ...] = ()
    """The files that it may take as inputs."""
    needs: tuple[str, ...] = ()
    allows: tuple[str, ...] = ()
    """With `needs`, the keys of `data` that only some tasks use."""


RULES = {
    "discretization": TaskRules("sparse-grid", ("observed",), allows=("resolution",)),
    "gap-filling": TaskRules("dense-grid", ("observed",), allows=("resolution", "gridded_inputs")),
    "analysis": TaskRules("dense-grid", ("observed", "prior"), allows=("gridded_inputs",)),
    "reanalysis": TaskRules("trajectory", ("observed", "prior"), ("window",), ("gridded_inputs",)),
    "forecast": TaskRules("trajectory", needs=("leads",), allows=("history", "every")),
    "representation": TaskRules("dense-grid", needs=("latent_size",)),
}


class CutRecipe:
    """All that decides the values of a contract's datasets. Files are hashed, but not decoded.

    A pinned contract whose files are unchanged is cut by the rules of its own `cut_format`, so
    that it keeps its hash. Every other contract is cut by the latest rules.
    """

    def __init__(self, contract: BenchmarkContract, urls: Mapping[str, str]) -> None:
        self.contract, self.plan, self.urls = contract, checked_plan(contract), urls
        self.stores_climatology = any(metric.kind == "acc" for metric in contract.metrics)
        self.hashes = {role: file_hash(url) for role, url in urls.items()}
        pinned_name = contract.part("test").dataset if contract.is_pinned else ""
        self.matches_pins = pinned_name.startswith(self.dataset_name(""))
        if not self.matches_pins:
            self.contract = contract.replace(cut_format=CUT_FORMAT)

    def to_dict(self) -> dict[str, Any]:
        """The recipe as the datasets store it."""
        return {
            "importer": "fields",
            "format": 1,
            **{key: value for key, value in self.contract.to_dict().items() if key in _RECIPE_KEYS},
            "climatology": self.stores_climatology,
            "files": self.hashes,
        }

    def dataset_name(self, suffix: str) -> str:
        """The name of a dataset such as "test". It changes whenever the values may."""
        return f"{self.contract.name[:90]}-{content_hash(self.to_dict())[:10]}-{suffix}"


def checked_plan(contract: BenchmarkContract) -> DataPlan:
    """A contract's `data`, if it and `files` fit its task."""
    plan, task = contract.data, contract.task
    if plan is None or task not in RULES:
        raise InputError(f"Datasets can't be cut for the task {task!r}. {suggest(task, RULES)}")
    rules, default = RULES[task], DataPlan(variable=plan.variable)
    special = {key for other in RULES.values() for key in other.needs + other.allows}
    given = {key for key in special if getattr(plan, key) != getattr(default, key)}
    if absent := set(rules.needs) - given:
        raise InputError(f"The task {task} needs data.{min(absent)}. Add it to the contract.")
    if unused := given - {*rules.needs, *rules.allows}:
        raise InputError(f"The task {task} has no use for data.{min(unused)}. Remove it.")
    if plan.variable in RESERVED_NAMES:
        raise InputError(
            f"data.variable is {plan.variable!r}, a name that the datasets use. Choose another, "
            "and give the file's as data.read.target.variable."
        )
    roles = {"target", *rules.inputs, *TRACKS} - {plan.track}
    for role in [*contract.files, *plan.read]:
        if role == plan.track:
            raise InputError(
                f"The target is the {role} track already. Remove files.{role}, or set data.track."
            )
        if role not in roles:
            raise InputError(f"The task {task} takes no file {role!r}. {suggest(role, roles)}")
    for role in get_args(FileRole):
        if role not in contract.files and (role == "target" or role in plan.read):
            raise InputError(f"files.{role} is missing. Give the address of that file.")
    return plan
