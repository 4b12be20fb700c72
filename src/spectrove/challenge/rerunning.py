"""Testing a claimed score: the organiser's command, run on splits that nobody has seen."""

import math
import os
import re
import secrets
import signal
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from subprocess import DEVNULL, Popen, TimeoutExpired
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from spectrove.audit.split_checks import check_descriptions
from spectrove.challenge import blinding
from spectrove.challenge.entries import scratch_folder
from spectrove.challenge.rules import SecretSeed
from spectrove.challenge.scores import default_extension, screen
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import ContractLike, find_contract, keep_contract
from spectrove.datasets.context import Context, RootLike
from spectrove.errors import InputError, MissingError, as_address, check_types, checks_arguments
from spectrove.io.addresses import Location, StorageOptions
from spectrove.io.roots import root_at
from spectrove.scoring.report import Interval, Report, number, span
from spectrove.scoring.scorer import Evaluation, evaluate

_PREFIX = "rerun"
_DEVIATIONS = 2.58 * math.sqrt(2)
"""99%, for a difference of two scores that each have the luck of their own test split."""
_SECRET = re.compile(r"^(SPECTROVE|AWS|FSSPEC|HF|MINIO|MC)_|TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY")
_STDERR = 2


class RerunResult(msgspec.Struct, frozen=True):
    contract: str
    metric: str
    claimed: float
    holds: bool
    seed: str
    """Disclosed only now, to run the same test again."""
    value: float | None = None
    interval: Interval | None = None
    worst_allowed: float | None = None
    reason: str = ""
    """Why there is no score."""

    def __str__(self) -> str:
        detail = self.reason or (
            f"Fresh data gives {number(self.value)} ({span(self.interval)}), and the worst that "
            f"the claim allows is {number(self.worst_allowed)}."
        )
        verdict = "holds" if self.holds else "does not hold"
        claim = f"The claimed {self.metric} of {number(self.claimed)}"
        return f"{claim} {verdict}. {detail}\nSeed: {self.seed}"


@checks_arguments
def rerun(
    contract: ContractLike,
    claimed: float | Report | Location,
    command: Sequence[Location],
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    tolerance: float = 0.05,
    timeout: float | None = None,
    seed: str | None = None,
    **places: Any,
) -> RerunResult:
    """Run a command on freshly drawn splits of a simulated benchmark, and test a claimed score.

    Args:
        contract: One whose generator can draw its datasets again.
        claimed: The primary score, or a report on the test split, or that report's file.
        command: Its words. It finds `{contract}` in `{root}`, and writes predictions to `{out}`.
        root, storage_options, **places: Where the contract is, as for `Benchmark`.
        tolerance: By what share the fresh score may be worse than luck explains.
        timeout: The seconds after which the command is stopped.
        seed: That of an earlier rerun, to repeat it.

    Returns:
        Whether the claim `holds`, with the fresh `value` or the `reason` why there is none.

    >>> rerun("ch4-ndir-v1", 1.5, ["false"]).reason
    'The command ended with status 1.'
    """
    check_types(list | tuple, "a list of words", command=command)
    check_types(Real, "a number", tolerance=tolerance, timeout=timeout or 0)
    words = [as_address("A word of the command", word) for word in command]
    if not words:
        raise InputError("The command is empty. Give the program to run, and its arguments.")
    origin = Context.at(root, storage_options, **places)
    found, secret = find_contract(contract, origin), SecretSeed(seed) if seed else SecretSeed()
    score = _claimed_score(claimed, found, origin)
    result = RerunResult(found.name, found.primary.key, score, holds=False, seed=secret.digits)
    # The test truth and its seed stay in this process's memory, where no path leads.
    hidden = root_at(f"memory://{secrets.token_hex(8)}")
    with scratch_folder() as folder:
        try:
            context = Context.at(folder / "data", private_root=hidden)
            fresh = _draw_again(found, origin, secret, context)
            out = folder / f"predictions{default_extension(fresh, context)}"
            values = {"contract": fresh.name, "root": context.root.url, "out": str(out)}
            if reason := _run(words, values, timeout):
                return replace(result, reason=reason)
            try:
                screen(fresh, {"test": out}, context)
                return _judged(result, evaluate(fresh, out, "test", context), tolerance)
            except (InputError, MissingError) as error:
                reason = f"Its predictions are refused: {error}".replace(f"{folder}/", "")
                return replace(result, reason=reason)
        finally:
            hidden.remove("truth")


def _claimed_score(claimed: Any, contract: BenchmarkContract, origin: Context) -> float:
    check_types(Real | Report | str | os.PathLike, "a number or a report", claimed=claimed)
    metric, named = contract.primary.key, "The report" if isinstance(claimed, Report) else claimed
    try:
        value: object = float(claimed)
    except (TypeError, ValueError):
        is_file = not isinstance(claimed, Report)
        report = Report.from_json(claimed, origin.options_for(claimed)) if is_file else claimed
        # A challenge's contract is called NAME-CONTRACT.
        if report.split != "test" or not f"-{report.contract}".endswith(f"-{contract.name}"):
            raise InputError(
                f"{named} is a report on the {report.split} split of {report.contract}. Give one "
                f"on the test split of {contract.name}, or a number."
            ) from None
        value = report.scores.get(metric)
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise InputError(f"{named} gives no {metric}. Give a number from 0 up.")
    return value


def _draw_again(
    contract: BenchmarkContract, origin: Context, seed: SecretSeed, context: Context
) -> BenchmarkContract:
    """The contract on new data, and with it the one that its model is to be trained for."""
    other = contract.submission.same_model_as
    group = [find_contract(other, origin), contract] if other else [contract]
    for member in group:
        check_descriptions(member, lambda name: blinding.full_description(name, origin))
        # Gated ones too, as a challenge's own test split is: these recipes are never published.
        splits = [blinding.full_description(part.dataset, origin) for part in member.parts.values()]
        if stuck := [split.name for split in splits if not blinding.can_reseed(split)]:
            raise InputError(
                f"{stuck[0]} comes from no generator that can draw it again from another seed. "
                "Use rerun for simulated data."
            )
        made = blinding.with_new_splits(member, _PREFIX, member.parts, [c.name for c in group])
        fresh = blinding.publish(made, blinding.draws(splits, _PREFIX), seed, origin, context)
        keep_contract(fresh, context.root)
    return fresh


def _run(command: Sequence[str], values: dict[str, str], timeout: float | None) -> str:
    """Why the command failed, if it did. What it prints goes to standard error."""
    filled = [re.sub(r"\{(contract|root|out)\}", lambda m: values[m[1]], word) for word in command]
    kept = {key: os.environ[key] for key in os.environ if not _SECRET.search(key.upper())}
    kept |= {f"SPECTROVE_{key.upper()}": value for key, value in values.items()}
    try:
        process = Popen(filled, stdin=DEVNULL, stdout=_STDERR, env=kept, start_new_session=True)
    except OSError as error:
        raise InputError(f"Can't run {filled[0]!r}: {error.strerror}. Check the command.") from None
    try:
        status = process.wait(timeout)
    except TimeoutExpired:
        return f"The command was stopped after {timeout:g} s."
    finally:
        # With all that it started: a script's training would go on without the script.
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
    if status:
        return f"The command ended with status {status}."
    return "" if Path(values["out"]).exists() else "The command wrote nothing to {out}."


def _judged(result: RerunResult, evaluation: Evaluation, tolerance: float) -> RerunResult:
    """Luck is measured as a ratio of magnitudes, so that a bad score can't widen it."""
    report = evaluation.report
    if report.value is None:
        return replace(result, reason=" ".join(report.notes))
    draws = np.abs(evaluation.draws[report.primary])
    usable = draws[np.isfinite(draws) & (draws > 0)]
    factor = (1 + tolerance) * math.exp(_DEVIATIONS * np.log(usable).std() if usable.size else 0)
    ideal, claimed = report.ideal, result.claimed
    worst = claimed / factor if ideal is None or claimed <= ideal else claimed * factor
    holds = bool(report.loss <= (-worst if ideal is None else abs(worst - ideal)))
    interval = report.intervals.get(report.primary)
    return replace(result, holds=holds, value=report.value, interval=interval, worst_allowed=worst)
