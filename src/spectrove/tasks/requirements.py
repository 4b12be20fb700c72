"""What each task takes and gives, and the check that a contract asks for no more and no less."""

from dataclasses import dataclass
from typing import get_args

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.plan import DataPlan, FileRole
from spectrove.contracts.terms import TRACKS, CarrierKind
from spectrove.errors import InputError, suggest

RESERVED = {
    *("time", "lat", "lon", "obs", "platform_id", "domain", "member", "latent", "component"),
    *("init_time", "lead_time", "valid_time", "history", "state"),
    *("observed", "observation", "prior", "window"),
}


@dataclass(frozen=True)
class Rule:
    output: CarrierKind
    inputs: tuple[str, ...] = ()
    """The files that it may take as inputs."""
    needs: tuple[str, ...] = ()
    allows: tuple[str, ...] = ()
    """With `needs`, the keys of `data` that only some tasks use."""
    takes_points: bool = False
    """Whether the target may be points."""


RULES = {
    "discretization": Rule("sparse-grid", ("observed",), (), ("resolution",), takes_points=True),
    "gap-filling": Rule(
        "dense-grid", ("observed",), (), ("resolution", "gridded_inputs"), takes_points=True
    ),
    "analysis": Rule("dense-grid", ("observed", "prior"), (), ("gridded_inputs",)),
    "reanalysis": Rule("trajectory", ("observed", "prior"), ("window",), ("gridded_inputs",)),
    "forecast": Rule("trajectory", (), ("leads",), ("history", "every")),
    "representation": Rule("dense-grid", (), ("latent_size",)),
}


def checked_plan(contract: BenchmarkContract) -> DataPlan:
    """A contract's `data`, if it and `files` fit its task."""
    plan, task = contract.data, contract.task
    if plan is None or task not in RULES:
        raise InputError(f"Datasets can't be cut for the task {task!r}. {suggest(task, RULES)}")
    rule, usual = RULES[task], DataPlan(variable=plan.variable)
    special = {key for each in RULES.values() for key in each.needs + each.allows}
    given = {key for key in special if getattr(plan, key) != getattr(usual, key)}
    if absent := set(rule.needs) - given:
        raise InputError(f"The task {task} needs data.{min(absent)}. Add it to the contract.")
    if unused := given - {*rule.needs, *rule.allows}:
        raise InputError(f"The task {task} has no use for data.{min(unused)}. Remove it.")
    if plan.variable in RESERVED:
        raise InputError(
            f"data.variable is {plan.variable!r}, a name that the datasets use. Choose another, "
            "and give the file's as data.read.target.variable."
        )
    parts = {"target", *rule.inputs, *TRACKS} - {plan.track}
    for part in [*contract.files, *plan.read]:
        if part == plan.track:
            raise InputError(
                f"The target is the {part} track already. Remove files.{part}, or set data.track."
            )
        if part not in parts:
            raise InputError(f"The task {task} takes no file {part!r}. {suggest(part, parts)}")
    for part in get_args(FileRole):
        if part not in contract.files and (part == "target" or part in plan.read):
            raise InputError(f"files.{part} is missing. Give the address of that file.")
    return plan
