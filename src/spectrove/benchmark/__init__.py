"""`Benchmark`: a contract bound to a root, and all that can be done with the two."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from spectrove.audit.exposure import remove_exposure, why_unpublishable
from spectrove.audit.findings import Audit
from spectrove.baselines import selection
from spectrove.baselines.interface import Baseline
from spectrove.baselines.running import Fitted, fit
from spectrove.benchmark import checking, preparing
from spectrove.benchmark.baseline_reports import BaselineReports, run_baselines
from spectrove.benchmark.skill import KnownScores
from spectrove.benchmark.tasks import StaleError, field_task
from spectrove.contracts import lookup, pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import ContractLike, resolved, write_pins
from spectrove.contracts.metric_uses import check_keys
from spectrove.contracts.registry import Registry, Standing
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.manifest import Manifest
from spectrove.datasets.schema import check_name
from spectrove.errors import (
    InputError,
    IntegrityError,
    MissingError,
    as_address,
    check_types,
    checks_arguments,
    whole_number,
    wrong_type,
)
from spectrove.io.addresses import Location, StorageOptions, public_url
from spectrove.io.file_hash import file_hash
from spectrove.io.files import check_free, suffix
from spectrove.progress import tell
from spectrove.scoring import examples, ranking
from spectrove.scoring.predictions import writing
from spectrove.scoring.predictions.datatypes import declared_runtime
from spectrove.scoring.report import Against, Comparison, Report, discrepancies
from spectrove.scoring.scorer import ModelEntry, Submitted, compare, compared_with, evaluate

if TYPE_CHECKING:
    from spectrove.datasets.batching import Batches

P = ParamSpec("P")
R = TypeVar("R")


def _following_replacements(
    method: Callable[Concatenate["Benchmark", P], R],
) -> Callable[Concatenate["Benchmark", P], R]:
    """Try once more with fresh manifests, as a dataset may have been replaced since a last call."""

    @functools.wraps(method)
    def call(self: "Benchmark", /, *arguments: P.args, **options: P.kwargs) -> R:
        if self.context.opened:
            with suppress(IntegrityError, MissingError):
                return method(self, *arguments, **options)
            self.context.forget()
        return method(self, *arguments, **options)

    return call


class Benchmark:
    """A contract, and the root that holds its datasets. Making one writes nothing.

    Args:
        contract: A name, a file at any URL, a dict of a contract's keys, or a `BenchmarkContract`.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`. Under `./data`, shipped
            datasets are built when they are first needed. Elsewhere, `build` and `run` do that.
        storage_options: Passed to fsspec, for the root and for files on the same service.
        **places: `private_root`, where gated truth is; `cache`, a folder that keeps what is read
            from a remote root; `registry`, where contracts are registered; and, by kind, any side
            files that its datasets are computed from.

    >>> bench = Benchmark("ch4-t1-v1", root="data")
    >>> bench.contract.primary.key, bench.standing.status
    ('mae_ppm', 'exploratory')
    """

    def __init__(
        self,
        contract: ContractLike,
        root: RootLike = None,
        storage_options: StorageOptions = None,
        **places: Any,
    ) -> None:
        self.context = Context.at(root, storage_options, **places)
        self._given, self._url = contract, lookup.file_of(contract)
        self._find()

    def _find(self) -> None:
        self._written = lookup.find_contract(self._given, self.context)
        self.contract = preparing.with_registered_pins(self._written, self.context)
        """The contract in force. A draft's is replaced by the pinned one once its data is cut."""

    def __repr__(self) -> str:
        return f"Benchmark({self.contract.name!r}, root={self.context.root.url!r})"

    @classmethod
    @checks_arguments
    def from_datasets(
        cls,
        name: str,
        *,
        train: str | Manifest | None = None,
        val: str | Manifest | None = None,
        test: str | Manifest | None = None,
        held_out: Mapping[str, str | Manifest] | None = None,
        metrics: Sequence[Any] | None = None,
        root: RootLike = None,
        replace: bool = False,
        **options: Any,
    ) -> Self:
        """Make a benchmark of datasets in a root, with the inputs and labels that they share.

        Its contract is checked and pinned, and its baselines are scored. The root keeps it, so
        that `name` finds it from then on.

        Args:
            name: The contract's name.
            train: A dataset's name, or what `save` or `simulate` returned. So are `val` and `test`.
            held_out: Further test datasets by track, such as measurements beside a simulation.
            metrics: Names, dicts or `Metric` objects; by default ones that suit the labels.
            root: Where the datasets are.
            replace: Overwrite another contract of this name.
            **options: `inputs` and `labels`, to use only some. Keys of a contract, such as
                `variant`, `baselines`, `breakdowns` and `resampling`. The class's other arguments.

        >>> splits = {"train": "ch4-t1-val-v1", "test": "ch4-t1-test-v1"}
        >>> bench = Benchmark.from_datasets("few-scans", **splits, labels="concentration_ppm")
        >>> bench.contract.is_pinned, bench.contract.targets["concentration_ppm"].units
        (True, 'ppm')
        """
        from spectrove.benchmark.from_datasets import KEYS, contract_from  # Scoring does without.

        keys = {key: options.pop(key) for key in KEYS & options.keys()}
        keys |= {"name": name, "metrics": metrics}
        context, splits = Context.at(root, **options), {"train": train, "val": val, "test": test}
        contract_from(splits, held_out or {}, keys, context, replace=replace)
        return cls(name, context)

    @property
    def registry(self) -> Registry:
        """Where its contract is, or would be, registered."""
        return Registry.of(self.context)

    @property
    def standing(self) -> Standing:
        """Whether the contract is registered, and since when, as a report would say."""
        return self.registry.standing(self.contract)

    @property
    def _files(self) -> dict[str, str]:
        """The files to cut datasets from: beside the contract's file or, for a dict, here."""
        url = "contract.yaml" if isinstance(self._given, Mapping) else self._url
        return resolved(self.contract.files, url) if url and self.contract.data else {}

    def prepared(self, *splits: str) -> BenchmarkContract:
        """The contract, ready for some of its splits, or all, to be read.

        Nothing new is cut. Shipped datasets are built under the default root alone.
        """
        for split in splits:
            if not isinstance(split, str):
                raise wrong_type("split", split, "a split's name, such as 'train'")
        contract, context, files = self.contract, self.context, self._files
        was_never_pinned = files and not contract.draft_hash
        if not contract.is_draft:
            self.contract = preparing.with_built_datasets(contract, context, splits)
        elif was_never_pinned and field_task(contract.task).is_cut(contract, files, context):
            self.contract = preparing.with_cut_datasets(contract, files, context)  # As after `run`.
        return self.contract

    def build(self, *, workers: int | None = None) -> Self:
        """Build or cut what the root lacks: on the current dask client, or on `workers` threads.

        The datasets of a contract whose model this one shares are built too. Returns the benchmark.
        """
        self.context.forget()
        with ExitStack() as stack:
            if workers is not None:
                import dask.config

                stack.enter_context(
                    dask.config.set(num_workers=whole_number("workers", workers, 1))
                )
            return self._with_all_datasets(None)

    def _with_all_datasets(self, scratch: ExitStack | None) -> Self:
        """With `scratch`, a named root is left as it is: new cuts go to a temporary one."""
        contract, context = self.contract, self.context
        selection.check_baselines(contract)  # Mistakes are refused before any work.
        if not (files := self._files):
            for other in contract.related:
                found = lookup.find_contract(other, context)
                preparing.with_built_datasets(found, context, build=not scratch)
            self.contract = preparing.with_built_datasets(contract, context, build=not scratch)
            return self
        if contract.is_pinned and all(map(context.has, contract.datasets())):
            try:
                preparing.with_cut_datasets(contract, files, context)
            except StaleError as stale:
                tell(f"The pinned datasets are used. {stale}")
            return self
        if self._url and (scratch or not contract.is_pinned):
            tell(
                f"{contract.name} is {'cut' if scratch else 'pinned'} for this command alone. To "
                f"keep the result, run: spectrove contract check {public_url(self._url)}"
            )
        target = self
        if scratch:
            folder = scratch.enter_context(TemporaryDirectory(prefix="spectrove-"))
            target = type(self)(contract, f"{folder}/public", private_root=f"{folder}/private")
        target.contract = preparing.with_cut_datasets(contract, files, target.context)
        return target

    @_following_replacements
    def load(self, split: str) -> examples.Examples:
        """Just what the rules let a model see of a split, in memory.

        Returns:
            Its `inputs`, `ids` and, but for a test split, `targets`, as NumPy arrays.
        """
        return examples.load(self.prepared(split), split, self.context)

    @checks_arguments
    def batches(
        self, split: str, batch_size: int, *, endless: bool = False, **options: Any
    ) -> "Batches":
        """A split as dicts of NumPy arrays, for training. Each loop over the result is an epoch.

        With `endless`, new records like those of `train` are generated, and a loop never ends.
        `options` are those of `spectrove.batches`, such as `shuffle`, `seed` and `rank`.
        """
        # Scoring does without these, and without the shared memory and pickling that they import.
        from spectrove.benchmark.endless import fresh_split
        from spectrove.benchmark.training import batches_of

        self.context.forget()  # Batches are read later, when it is too late to try again.
        if endless:
            fresh = fresh_split(self.contract, split, self.context)
            return batches_of(fresh, batch_size, **options)
        return batches_of(
            examples.allowed(self.prepared(split), split, self.context), batch_size, **options
        )

    @_following_replacements
    def score(
        self,
        predictions: Submitted,
        split: str = "test",
        *,
        tracks: Mapping[str, Submitted] | None = None,
        against: "Report | Against | Submitted | None" = None,
        model: Location | None = None,
        runtime: float | None = None,
        name: str = "",
    ) -> Report:
        """Score predictions, on every track that the contract has.

        Args:
            predictions: A file at any URL, a DataFrame, a Series, a DataArray or a Dataset. Or,
                in the order of `load`, an array, a list or a tensor, or a dict of those by output.
                For a file that a `Reader` object of your own reads, pass `reader.at(url)`.
            split: `test`, or `val` to tune on.
            tracks: Predictions for the tracks that have inputs of their own, by name.
            against: For a degradation, the same model's report or predictions on the other
                contract.
            model: The model's file or folder, whose hash makes the report a submission.
            runtime: The seconds that predicting took, if the file doesn't say.
            name: What a ranking calls the model.

        Returns:
            The report, with the `scores` and their `intervals`.
        """
        if not isinstance(tracks, Mapping | None):
            raise wrong_type("tracks", tracks, "a dict of predictions by track")
        if not isinstance(model, str | os.PathLike | None):
            raise wrong_type("model", model, "the path or URL of the model's file or folder")
        check_types(str, "text", name=name)
        runtime, context = declared_runtime(runtime, "The entry"), self.context
        standing = self._ready_to_score([split, *(tracks or ())], predictions)
        if not isinstance(against, Report | Against | None):
            against = self._report_on_other_contract(against, split)
        own_hash = file_hash(model, context.options_for(model)) if model else ""
        entry = ModelEntry(predictions, tracks, against, name, own_hash, runtime, "spectrove.score")
        contract, known = self.contract, KnownScores(self.contract, context, keep=False)
        # Cutting a contract's datasets keeps its baselines' scores, so they are rarely missing.
        marks = known.on(split, compute=bool(contract.data or contract.chain))
        scored = evaluate(contract, entry, split, context, standing=standing, baseline_scores=marks)
        return known.with_notes(scored.report, marks)

    @checks_arguments
    def evaluate(
        self,
        model: Any,
        split: str = "test",
        *,
        name: str = "",
        inputs: Sequence[str] | str | None = None,
    ) -> Report:
        """Build what is missing, fit a model on `train`, and score its predictions on every track.

        Args:
            model: Anything with `fit(X, y)` and `predict(X)`, which is fitted in place. Or a
                fitted callable, such as a function or a PyTorch module. Or a `Baseline`. `X` has
                a row for each record, with the inputs side by side; text is one-hot encoded. A
                callable gets a single input in its own shape.
            split: `test`, or `val` to tune on.
            name: What a ranking calls the model; by default the name of its class or function.
            inputs: The inputs to hand over, in this order; by default all, in the contract's.

        Returns:
            The report, with the measured `fit_s` and `predict_s`.

        >>> report = Benchmark("ch4-ndir-v1").evaluate(lambda x: 5e5 * (1 - x), inputs="ratio")
        >>> report.units["mae_ppm"], list(report.tracks), list(report.skill)
        ('ppm', ['test', 'heldout'], ['physics'])
        """
        self._ready_to_run(split)
        fitted = self._fitted(model, split, inputs)
        known = KnownScores(self.contract, self.context)
        report = fitted.score(split, marks := known.on(split, compute=True))
        report = report.replace(model=name or fitted.name, **self.standing._asdict())
        return known.with_notes(report, marks)

    def _fitted(self, model: Any, split: str, inputs: Sequence[str] | str | None) -> Fitted:
        from spectrove.baselines.own_models import fit_model  # `score` starts faster without.

        pins.open_truth(self.contract, split, self.context)  # With no labels, nothing is fitted.
        return fit_model(model, self.contract, self.context, inputs)

    @checks_arguments
    def freeze(
        self, model: Any, name: str, *, inputs: Sequence[str] | str | None = None
    ) -> BenchmarkContract:
        """Make a model a baseline of the contract, so that every report gives skill against it.

        Its scores on `val` and `test` are written into the contract's file and the root's copy,
        and its code is not. The contract gets a new hash, so it can't be shipped or registered.

        Args:
            model: As for `evaluate`, and so is `inputs`.
            name: What reports call the baseline.

        Returns:
            The new contract, which this benchmark uses from now on.

        >>> keys = Benchmark("ch4-ndir-v1").contract.to_dict() | {"name": "ndir", "baselines": []}
        >>> Benchmark(keys).freeze(lambda x: 5e5 * (1 - x), "line", inputs="ratio").baseline_names
        ['line']
        """
        self._find()
        checking.check_can_freeze(self.contract, check_name(name), self.context)
        url = self._url or lookup.remembered_file(self.contract, self.context.root)
        known = KnownScores(self.check(), self.context)
        self.contract = known.with_frozen(self._fitted(model, "test", inputs), name)
        if url and (self._url or Path(url).exists()):
            files = BenchmarkContract.from_yaml(url, self.context.options_for(url)).files
            write_pins(url, self.contract.replace(files=files))
        checking.update_kept_copy(self.contract, self.context.root, url)
        if not self._url:
            is_dict = isinstance(self._given, Mapping)
            self._given = self.contract.to_dict() if is_dict else self.contract
        return self.contract

    @_following_replacements
    def compare(self, a: Submitted, b: Submitted, split: str = "test") -> Comparison:
        """Each score of `a` less that of `b`, with an interval from the same resamples of both."""
        standing = self._ready_to_score([split], a, b)
        first, second = (
            evaluate(self.contract, entry, split, self.context, standing=standing)
            for entry in (a, b)
        )
        return compare(self.contract, first, second)

    def _ready_to_score(self, splits: Sequence[str], *entries: Submitted) -> Standing:
        contract, standing = self.prepared(*splits), self.standing
        if standing.status == "exploratory":
            checking.check_before_scoring(contract, self.context, splits)
        for entry in entries:
            if isinstance(entry, str | os.PathLike):
                ranking.check_track(contract.name, entry)
        return standing

    def _report_on_other_contract(self, source: Submitted, split: str) -> Report:
        if isinstance(source, str | os.PathLike) and suffix(source) == ".json":
            return Report.from_json(source, self.context.options_for(source))
        return Benchmark(compared_with(self.contract), self.context).score(source, split)

    @_following_replacements
    @checks_arguments
    def verify(
        self,
        report: Report,
        predictions: Submitted,
        *,
        tracks: Mapping[str, Submitted] | None = None,
        model: Location | None = None,
    ) -> list[str]:
        """Compute a report again from its predictions, and list where the two differ."""
        check_types(Report, "a Report", report=report)
        # Unlike `score`, this takes any contract under which a report may once have been made.
        contract, context = self.prepared(report.split, *(tracks or ())), self.context
        entry = ModelEntry(predictions, tracks, report.against, stored_hash=report.predictions_hash)
        known = KnownScores(contract, context, keep=False)
        marks = known.on(report.split, compute=bool(report.skill))
        recomputed = evaluate(
            contract, entry, report.split, context, standing=self.standing, baseline_scores=marks
        )
        faults = discrepancies(report, recomputed.report)
        if model and (found := file_hash(model, context.options_for(model))) != report.model_hash:
            faults.insert(0, f"model_hash is reported as {report.model_hash!r}, and is {found!r}")
        return faults

    @checks_arguments
    def run(
        self,
        baselines: Sequence[str | Baseline] | str | Baseline = (),
        split: str = "test",
        *,
        workers: int | None = None,
    ) -> BaselineReports:
        """Build what is missing, then fit baselines and score them.

        Args:
            baselines: Names or `Baseline` objects; by default the contract's own, and all others
                that suit it.
            split: `test` or `val`.
            workers: The threads that build datasets.

        Returns:
            A dict of reports by baseline, which prints as a table.
        """
        chosen: list[Any] = list(baselines) if isinstance(baselines, list | tuple) else [baselines]
        self._refuse_unsuited(chosen, split)
        self._ready_to_run(split, workers)
        return run_baselines(self.contract, self.context, chosen, split, self.standing)

    def _ready_to_run(self, split: str, workers: int | None = None) -> None:
        contract = self.build(workers=workers).prepared(split)
        if self.standing.status == "exploratory" and not lookup.is_shipped(contract):
            checking.check_before_scoring(contract, self.context, [split])
            checking.check_splits(contract, self.context)

    def _refuse_unsuited(self, baselines: Sequence[Any], split: str) -> None:
        """Before anything is built. What suits a draft can be told only once it is cut."""
        selection.check_baselines(self.contract)
        if not self._files:
            self.contract.part(split)
            for baseline in baselines or [spec.name for spec in self.contract.baselines]:
                selection.baseline_for(baseline, self.contract)

    @checks_arguments
    def write_baseline(
        self, baseline: str | Baseline, out: Location, split: str = "test", *, replace: bool = False
    ) -> None:
        """Fit one baseline, and write its predictions in the format that `out`'s ending names."""
        check_free(as_address("out", out), None, replace=replace)
        self._refuse_unsuited([baseline], split)
        with ExitStack() as scratch:
            ready = self._with_all_datasets(scratch)
            fit(baseline, ready.contract, ready.context).write(out, split, replace=replace)

    @checks_arguments
    def write_template(
        self, out: Location, split: str = "test", *, form: str | None = None
    ) -> None:
        """Write predictions of the right form, whose values are yet to be filled in.

        For a probabilistic contract, `form` is `normal`, `quantiles` or `members`. By default it
        is `normal` for records, and `members` for fields.
        """
        dataset = self.context.dataset(self.prepared(split).part(split).dataset)
        expected = examples.template(self.contract, dataset, form)
        writing.write_template(as_address("out", out), expected)

    def audit(self) -> Audit:
        """Look for leaks between the splits, and for scores that a constant guess wins.

        Returns:
            The `findings`, and the checks that were `skipped`.
        """
        from spectrove.audit import auditor  # It imports SciPy.

        self.context.forget()
        self._refuse_unsuited((), "test")
        with ExitStack() as scratch:
            ready = self._with_all_datasets(scratch)
            contract, context = ready.contract, ready.context
            if contract.by_record:
                return auditor.audit(contract, context)
            own_checks = field_task(contract.task).audit_checks(contract, context)
            return auditor.audit(contract, context, own_checks)

    @checks_arguments
    def check(self, *, remove_open_cuts: bool = False) -> BenchmarkContract:
        """Check the contract against its data, and return it with its pins.

        A contract file without pins gets them, and a draft its datasets too. The root keeps a
        copy, so that the contract's name finds it, and the scores of its baselines.

        Args:
            remove_open_cuts: Delete the datasets in the root that show labels which it gates.
        """
        context, root = self.context, self.context.root
        if remove_open_cuts and root.exists(lookup.CHALLENGE):
            raise InputError(f"The challenge in {root} needs its datasets. Use another root.")
        contract = self._as_now_written(may_cut_again=True)
        if remove_open_cuts and (removed := remove_exposure(contract, context)):
            tell(f"Removed {', '.join(removed)}.")
        self.contract = contract = checking.checked(contract, context)
        is_gated = contract.data and contract.data.gated and root.has_private
        if is_gated and root.private.is_local and root.private.children():
            root.private.make_private(root)  # The first release left it open to other users.
        registry, digest = self.registry, contract.content_hash()
        if self._url and contract != self._written:
            registry.refuse_rival(contract)
            write_pins(self._url, contract)
            tell(f"Pinned {public_url(self._url)} as {digest[:12]}.")
        elif registry.hash_of(contract.name, contract.version) not in (None, digest):
            tell(
                f"{contract.name} {contract.version} is registered with other rules, so reports "
                "under these are exploratory. Raise the version."
            )
        if danger := why_unpublishable(contract, context):
            tell(f"Keep this contract private. {danger}")
        else:
            self._keep_copy()
        checking.warn_of_shown_labels(contract, context)
        return contract

    def register(self) -> BenchmarkContract:
        """Check the contract, and enter it in the registry for good. Returns it with its pins.

        A draft is pinned in the registry, and its file is left as it is.
        """
        self._find()
        registry, written = self.registry, self._written
        if not (
            lookup.is_shipped(written) or (written.is_pinned and registry.refuse_rival(written))
        ):
            self.contract = checking.checked(self._as_now_written(), self.context)
            if danger := why_unpublishable(self.contract, self.context):
                raise InputError(danger)
            registry.refuse_rival(self.contract)
            self._keep_copy()
        registry.register(self.contract)
        return self.contract

    def _keep_copy(self) -> None:
        KnownScores(self.contract, self.context).record()
        if self._url or isinstance(self._given, Mapping):
            checking.update_kept_copy(self.contract, self.context.root, self._url)

    def _as_now_written(self, *, may_cut_again: bool = False) -> BenchmarkContract:
        """The contract, read again, with its datasets built or cut. Its keys are checked first."""
        self._find()
        contract, context, registry = self.contract, self.context, self.registry
        context.forget()
        check_keys(contract)
        selection.check_baselines(contract)
        if not (files := self._files):
            return self.prepared()
        is_registered = registry.hash_of(contract.name, contract.version) is not None
        if is_registered and not contract.is_pinned:
            raise InputError(
                f"{public_url(self._url or 'The contract')} was edited after {contract.name} "
                f"{contract.version} was registered in {registry}. Raise the version, or undo the "
                "edit."
            )
        try:
            return preparing.with_cut_datasets(contract, files, context)
        except StaleError as stale:
            if is_registered or not may_cut_again:
                raise
            tell(f"{stale.cause} Its datasets are cut again.")
            return preparing.with_cut_datasets(contract.replace(draft_hash=""), files, context)
