"""The scores of a contract's baselines, against which reports give skill.

A contract holds those that were known when it was cut from files, and those of frozen models. The
others are found by its hash: in a table for the shipped contracts, and else in the root. Scores on
gated labels stay in the private root, since a baseline's bias, for one, gives away their mean.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

import msgspec

from spectrove import documents, shipped
from spectrove.audit.exposure import SCORES_FOLDER
from spectrove.baselines.running import Fitted, fit
from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.errors import GatedError, InputError, MissingError, StorageError
from spectrove.io.roots import Root
from spectrove.scoring.report import BaselineScores, Report

ScoresBySplit = dict[str, BaselineScores]
"""Under `val` and `test`. The figures of held-out tracks are among those of `test`."""

_RawByHash = dict[str, msgspec.Raw]
# The keys on which a model's scores depend, beside the digests of the data.
_RULES = ("variant", "inputs", "outputs", "track", "metrics", "weights", "breakdowns")


class KnownScores:
    """The scores of one contract's baselines. With `keep`, the root keeps any that are computed."""

    def __init__(self, contract: BenchmarkContract, context: Context, *, keep: bool = True) -> None:
        self.contract, self.context, self._keeps = contract, context, keep
        self.fitted: dict[str, Fitted] = {}
        """The baselines that had to be fitted, for the caller to use again."""
        self._splits: list[str] = [split for split in ("val", "test") if split in contract.parts]
        # The scorer refuses empty cells, so a baseline that may leave some sets no mark for skill.
        self._names = [b.name for b in contract.baselines if b.settings.get("gaps") != "nan"]

    def on(self, split: str, *, compute: bool = False) -> BaselineScores:
        """The scores on a split. With `compute`, those that are missing are computed."""
        split, root = "test" if split in self.contract.held_out else split, self.context.root
        if split not in self._splits:
            return {}
        scores = _edited(self.contract, self.outdated, {}).baseline_scores.get(split, {})
        if self._names - scores.keys():
            scores = self._outside(split, compute=compute) | scores
        for name, key in self.contract.frozen_baselines.items():
            if name not in (*scores, *self.outdated) and split == "test" and root.has_private:
                scores |= _read(root.private, _private_key(key))
        return scores

    def record(self) -> None:
        """Compute and keep the missing scores, of those baselines that can be run here."""
        root = self.context.root
        for name in self._gated_datasets():
            if root.children(f"{SCORES_FOLDER}/{name}"):  # From a time when its labels were open.
                root.remove(f"{SCORES_FOLDER}/{name}")
        for split in self._splits:
            self.on(split, compute=True)

    def with_notes(self, report: Report, scores: BaselineScores) -> Report:
        """The report, with a note on each baseline that is not among `scores`."""
        unknown = f"its scores are not known yet. Run once: spectrove run {self.contract.name}"
        reasons = dict.fromkeys(self._names, unknown)
        reasons |= dict.fromkeys(self.contract.frozen_baselines, "its scores are not at hand.")
        reasons |= dict.fromkeys(self.outdated, "the data or metrics changed. Freeze it again.")
        lacking = [name for name in reasons if name not in scores and report.split != "train"]
        notes = (f"There is no skill against {name}, as {reasons[name]}" for name in lacking)
        return report.replace(notes=[*report.notes, *notes])

    def public_files(self) -> dict[str, bytes]:
        """By key, the root's files with scores on open labels, for a mirror to copy."""
        keys = [self._public_key(split) for split in self._splits if self.contract.is_pinned]
        return {key: text for key in keys if (text := self.context.root.read_if_present(key))}

    @cached_property
    def outdated(self) -> list[str]:
        """The frozen models that were scored on other data, or by other metrics."""
        frozen = self.contract.frozen_baselines
        return [name for name in frozen if not frozen[name].startswith(self._rules_hash())]

    def with_baselines(self) -> BenchmarkContract:
        """The contract, with the scores of its mandatory baselines in it."""
        scores = {s: {n: self._figures(n, s) for n in self._names} for s in self._splits}
        hidden = scores.pop("test") if self._gated_datasets() else {}
        earlier = {name for held in self.contract.baseline_scores.values() for name in held}
        contract = _edited(self.contract, earlier - {*self.contract.frozen_baselines}, scores)
        if hidden:
            self._keep_private(KnownScores(contract, self.context)._hash(), hidden)
        return contract

    def with_frozen(self, model: Fitted, name: str) -> BenchmarkContract:
        """The contract, with a user's model among its baselines."""
        reports = {split: model.score(split) for split in self._splits}
        scores = {split: {name: report.figures()} for split, report in reports.items()}
        own_hash = documents.content_hash([name, reports["test"].predictions_hash])
        key = f"{self._rules_hash()}-{own_hash[:16]}"
        if self._gated_datasets():
            self._keep_private(key, scores.pop("test"))
        frozen = self.contract.frozen_baselines | {name: key}
        return _edited(self.contract, [name], scores).replace(frozen_baselines=frozen)

    def _outside(self, split: str, *, compute: bool) -> BaselineScores:
        """The scores that are kept outside the contract."""
        table = msgspec.json.decode(shipped.BASELINE_SCORES.read_bytes(), type=_RawByHash)
        if listed := table.get(self.contract.content_hash()):
            return msgspec.json.decode(listed, type=ScoresBySplit)[split]
        try:
            root, key = self.context.root, self._public_key(split)
            if split == "test" and self._gated_datasets():
                root, key = root.private, _private_key(self._hash())
        except (InputError, GatedError, MissingError):  # The root lacks some of its data.
            return {}
        kept, new = _read(root, key), BaselineScores()
        for name in self._names if compute else ():
            with suppress(InputError, GatedError, MissingError):  # `run` gives the reason.
                new |= {} if name in kept else {name: self._figures(name, split)}
        if new and self._keeps:
            with suppress(StorageError):  # The root may be read-only.
                root.write(key, msgspec.json.encode(kept | new))
        return kept | new

    def _figures(self, name: str, split: str) -> dict[str, float]:
        pins.open_truth(self.contract, split, self.context)  # With no labels, nothing is fitted.
        if name not in self.fitted:
            self.fitted[name] = fit(name, self.contract, self.context)
        return self.fitted[name].score(split).figures()

    def _hash(self) -> str:
        """That of the contract with pins, and without frozen models."""
        contract = _edited(self.contract, self.contract.frozen_baselines, {})
        if not contract.is_pinned:
            contract = pins.pinned(contract, self.context.dataset)
        return contract.content_hash()

    def _public_key(self, split: str) -> str:
        return f"{SCORES_FOLDER}/{self.contract.part(split).dataset}/{self._hash()}-{split}.json"

    def _rules_hash(self) -> str:
        keys, parts = self.contract.to_dict(), self.contract.parts
        digests = {
            split: [part.inputs, part.truth, {n: r.truth for n, r in part.references.items()}]
            for split, part in parts.items()
        }
        return documents.content_hash([digests, *(keys.get(key) for key in _RULES)])[:16]

    def _gated_datasets(self) -> list[str]:
        names = filter(self.context.has, self.contract.datasets(*self.contract.test_splits))
        return [n for n in names if self.context.dataset(n).description.truth_access == "gated"]

    def _keep_private(self, name: str, scores: BaselineScores) -> None:
        if not self.context.root.private.exists(key := _private_key(name)):
            self.context.root.private.write(key, msgspec.json.encode(scores))


def _private_key(name: str) -> str:
    return f"{SCORES_FOLDER}/{name}.json"


def _read(root: Root, key: str) -> BaselineScores:
    content, origin = root.read_if_present(key) or b"{}", f"{root}/{key}"
    return documents.convert(documents.parse(content, origin), BaselineScores, origin)


def _edited(
    contract: BenchmarkContract, dropped: Collection[str], added: ScoresBySplit
) -> BenchmarkContract:
    """The contract without some baselines' scores, and with others."""
    scores = {
        split: {name: held[name] for name in held if name not in dropped}
        for split, held in contract.baseline_scores.items()
    }
    scores |= {split: scores.get(split, {}) | added[split] for split in added}
    frozen = {name: key for name, key in contract.frozen_baselines.items() if name not in dropped}
    stated = {split: held for split, held in scores.items() if held}
    return contract.replace(baseline_scores=stated, frozen_baselines=frozen)


def with_baseline_scores(contract: BenchmarkContract, context: Context) -> BenchmarkContract:
    """Run a contract's baselines, and return it with their scores in it."""
    return KnownScores(contract, context).with_baselines()
