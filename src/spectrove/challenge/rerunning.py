"""Testing a claimed score: the organiser's command, run on splits that nobody has seen."""

import math
import os
import re
import secrets
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from spectrove.audit.soundness import check_descriptions
from spectrove.building.builder import build_source
from spectrove.challenge import blinding
from spectrove.challenge.blinding import Origin
from spectrove.challenge.marking import handiest_format, size_limits
from spectrove.challenge.rules import Draw
from spectrove.challenge.screening import screen
from spectrove.challenge.seeds import Seed
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract, keep_contract
from spectrove.contracts.pins import pinned
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import Access
from spectrove.errors import InputError, MissingError
from spectrove.io.roots import Root
from spectrove.scoring.report import Interval
from spectrove.scoring.scorer import Evaluation, evaluate

_PREFIX = "rerun"
_DEVIATIONS = 2.58 * math.sqrt(2)
"""99%, for a difference of two scores that each have the luck of their own test split."""
_SECRET = re.compile(r"^(SPECTROVE|AWS|FSSPEC|HF|MINIO|MC)_|TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY")
_STANDARD_ERROR = 2


class Rerun(msgspec.Struct, frozen=True, kw_only=True):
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


def rerun(
    contract: BenchmarkContract,
    claimed: float,
    command: Sequence[str],
    origin: Origin,
    *,
    seed: Seed | None = None,
    tolerance: float = 0.05,
    timeout: float | None = None,
) -> Rerun:
    """Run `command` with `{contract}`, `{root}` and `{out}` filled in, and judge `claimed`."""
    seed = seed or Seed.fresh()
    outcome = Rerun(
        contract=contract.name,
        metric=contract.primary.key,
        claimed=claimed,
        holds=False,
        seed=seed.digits,
    )
    # The test truth and its seed stay in this process's memory, where no path leads.
    hidden = Root.at(f"memory://{secrets.token_hex(8)}")
    with TemporaryDirectory(prefix="spectrove-") as scratch:
        try:
            root = Root.at(Path(scratch, "data"), private=hidden)
            fresh = _redrawn(contract, origin, seed, root)
            out = Path(scratch, f"predictions{handiest_format(fresh, root)}")
            places = {"contract": fresh.name, "root": root.url, "out": str(out)}
            if reason := _run(command, places, timeout):
                return msgspec.structs.replace(outcome, reason=reason)
            try:
                screen(fresh, {"test": out}, root, size_limits(fresh, ["test"], root)["test"])
                evaluation = evaluate(fresh, out, "test", root)
            except (InputError, MissingError) as error:
                reason = f"Its predictions are refused: {error}".replace(f"{scratch}/", "")
                return msgspec.structs.replace(outcome, reason=reason)
        finally:
            hidden.remove("truth")
    return _judged(outcome, evaluation, tolerance)


def _redrawn(
    contract: BenchmarkContract, origin: Origin, seed: Seed, root: Root
) -> BenchmarkContract:
    """The contract on new data, and with it the one that its model is to be trained for."""
    other = contract.submission.same_model_as
    group = [*([find_contract(other, origin.root)] if other else []), contract]
    for each in group:
        check_descriptions(each, origin.description)
        for split, part in each.parts.items():
            # Gated too, as a challenge's own test split is: this recipe is never published.
            draw = Draw(like=part.dataset, recipe=origin.description(part.dataset).recipe)
            if draw.recipe.get("generator") != "gas":
                raise InputError(
                    f"{part.dataset} comes from no gas recipe, so it can't be drawn again. Use "
                    "rerun for gas contracts."
                )
            name = blinding.renamed(_PREFIX, part.dataset)
            access: Access = "open" if split in ("train", "val") else "gated"
            build_source(seed.source(name, draw, access, origin.lines), root)
        made = blinding.redrawn(each, _PREFIX, each.parts, [one.name for one in group])
        keep_contract(fresh := pinned(made, lambda name: StoredDataset(root, name)), root)
    return fresh


def _run(command: Sequence[str], places: dict[str, str], timeout: float | None) -> str:
    """Why the command failed, if it did. What it prints goes to standard error."""
    filled = [re.sub(r"\{(contract|root|out)\}", lambda m: places[m[1]], word) for word in command]
    environment = {key: each for key, each in os.environ.items() if not _SECRET.search(key.upper())}
    environment |= {f"SPECTROVE_{key.upper()}": each for key, each in places.items()}
    try:
        process = subprocess.Popen(
            filled,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=_STANDARD_ERROR,
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(
            f"Can't run {filled[0]!r}: {error.strerror}. Check the command."
        ) from error
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"The command was stopped after {timeout:g} s."
    finally:
        _stop(process)
    if status:
        return f"The command ended with status {status}."
    return "" if Path(places["out"]).exists() else "The command wrote nothing to {out}."


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """With all that it started: a script's training would go on without the script."""
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _judged(outcome: Rerun, evaluation: Evaluation, tolerance: float) -> Rerun:
    """Every gas score is positive, so luck is measured as a ratio: a bad score can't widen it."""
    report = evaluation.report
    if report.value is None:
        return msgspec.structs.replace(outcome, reason=" ".join(report.notes))
    draws = evaluation.draws[report.primary]
    usable = draws[np.isfinite(draws) & (draws > 0)]
    factor = (1 + tolerance) * math.exp(_DEVIATIONS * np.log(usable).std() if usable.size else 0)
    worst = outcome.claimed / factor if report.higher_is_better else outcome.claimed * factor
    return msgspec.structs.replace(
        outcome,
        holds=bool(report.value >= worst if report.higher_is_better else report.value <= worst),
        value=report.value,
        interval=report.intervals.get(report.primary),
        worst_allowed=worst,
    )
