"""The six field tasks, as the core calls them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, get_args

from spectrove.audit.findings import Finding
from spectrove.benchmark.tasks import FieldTask, StaleError
from spectrove.building.builder import build_source
from spectrove.building.together import built_together
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.contract_file import relative, resolved
from spectrove.contracts.pins import pinned
from spectrove.contracts.plan import FileRole
from spectrove.datasets.context import Context
from spectrove.errors import InputError, MissingError
from spectrove.io.roots import Location, Root, public_url
from spectrove.io.source_hash import file_hash
from spectrove.tasks.chaining import chain
from spectrove.tasks.cutting import Cutter
from spectrove.tasks.drafting import Draft
from spectrove.tasks.requirements import checked_plan
from spectrove.tasks.samples import sample_parts, write_samples
from spectrove.tasks.shown_labels import shown_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLES = "sample"


class GeophysicalTask(FieldTask):
    def draft(self, task: str, name: str, options: Mapping[str, str], out: Location) -> str:
        roles = get_args(FileRole)
        options = {"target" if key == "data" else key: value for key, value in options.items()}
        files = {role: relative(options[role], out) for role in roles if role in options}
        if not files:
            write_samples(Root.at(resolved({_SAMPLES: _SAMPLES}, out)[_SAMPLES]))
            files = {role: f"{_SAMPLES}/{file}" for role, file in sample_parts(task).items()}
        elif "target" not in files:
            raise InputError("Give the target too, with --data.")
        settings = {key: value for key, value in options.items() if key not in roles}
        text = Draft(resolved(files, out), name=name, task=task, **settings).text(files)
        checked_plan(BenchmarkContract.parse(text))
        return text

    def cut(
        self, contract: BenchmarkContract, files: Mapping[str, str], context: Context
    ) -> BenchmarkContract:
        if contract.is_pinned:
            _cut_as_pinned(contract, files, context)
            return contract
        named, cuts = Cutter(contract, dict(files)).cut()
        for cut in cuts:
            build_source(cut, context.root)
        return pinned(named.replace(draft_hash=named.plan_hash()), context.dataset)

    def is_cut(self, draft: BenchmarkContract, files: Mapping[str, str], context: Context) -> bool:
        return context.has(f"{Cutter(draft, dict(files)).prefix}-test")

    def chain(
        self, first: BenchmarkContract, second: BenchmarkContract, name: str, context: Context
    ) -> BenchmarkContract:
        return chain(first, second, name, context)

    def audit_checks(
        self, contract: BenchmarkContract, context: Context
    ) -> list[Callable[[], Iterable[Finding]]]:
        return [partial(shown_labels, contract, context)]

    def plot(self, contract: BenchmarkContract, context: Context) -> "Figure":
        from spectrove.plots.maps import split_figure  # It imports matplotlib.

        return split_figure(contract, context)


def _cut_as_pinned(contract: BenchmarkContract, urls: Mapping[str, str], context: Context) -> None:
    missing = {name for name in contract.datasets() if not context.has(name)}
    try:
        cutter = Cutter(contract, dict(urls))
    except MissingError:
        if missing:
            raise
        return
    if not contract.part("test").dataset.startswith(cutter.prefix):
        raise StaleError(
            f"{_changed(contract, urls, context)} changed after {contract.name} was pinned."
        )
    if not missing:
        return
    cuts = [cut for cut in cutter.cut()[1] if cut.description.name in missing]
    # Other values must not stay under the pinned names, where they would be in the way.
    with built_together(cuts, (), context.root, replace=False):
        if len(cuts) < len(missing) or pinned(contract, context.dataset) != contract:
            context.forget()
            raise StaleError(
                f"This release reads {', '.join(map(public_url, urls.values()))} as other values "
                f"than {contract.name} pins."
            )


def _changed(contract: BenchmarkContract, urls: Mapping[str, str], context: Context) -> str:
    """The files that differ from those of the pinned datasets, as far as the root can tell."""
    train = contract.part("train").dataset
    hashes = context.dataset(train).description.recipe.get("files") if context.has(train) else None
    changed = [
        url for part, url in urls.items() if not hashes or file_hash(url) != hashes.get(part)
    ]
    return (" and " if hashes else " or ").join(map(public_url, changed)) or "The list of files"
