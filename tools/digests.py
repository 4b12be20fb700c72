"""`make digests`: the shipped catalog, and the contracts' pins and baseline scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec
import numpy as np

from spectrove import Benchmark, shipped
from spectrove.benchmark.skill import KnownScores, ScoresBySplit
from spectrove.building import execution, recipes
from spectrove.building.job import BuildPlan, Job
from spectrove.catalogs.entries import CatalogEntry, described_entries, shipped_catalog
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.pins import pinned
from spectrove.datasets import manifest
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import recipe_hash
from spectrove.datasets.schema import Description, Source
from spectrove.datasets.shards import ShardCodec
from spectrove.documents import content_hash
from spectrove.shipped import contract_files, recipe_files

_PROBED_ROWS = 2


class Digests(msgspec.Struct, frozen=True):
    """What is recorded of a shipped dataset."""

    probe: str
    """A hash of its recipe and a few of its records, which is quick to check."""
    variables: dict[str, str]


@dataclass(frozen=True)
class _Recorded:
    description: Description
    digests: Digests

    def pin(self, variables: Iterable[str]) -> str:
        return manifest.joint_digest({name: self.digests.variables[name] for name in variables})

    def entries(self) -> list[CatalogEntry]:
        public, truth = (self.description.held(truth=each) for each in (False, True))
        truth_digest = self.pin(truth) if truth else None
        return described_entries(self.description, self.pin(public), truth_digest, {})


def recorded() -> dict[str, Digests]:
    return msgspec.json.decode(shipped.DIGESTS.read_bytes(), type=dict[str, Digests])


def needs_lines(name: str) -> bool:
    return name.endswith("-hitran")


def probe(source: Source) -> str:
    description, constants = source.description, source.constants()
    layouts = BuildPlan.of(description, constants.keys()).layouts
    dim, stop = next(iter(description.sizes.items()))
    columns = {**constants, **source.rows(dim, max(stop - _PROBED_ROWS, 0), stop)}
    leaves = {}
    for name, values in columns.items():
        codec = ShardCodec(description, name, layouts[name])
        leaves[name] = manifest.tree_hash(
            codec.leaves(codec.checked(np.asarray(values), len(values)))
        ).hex()
    meaning = {
        name: (v.dims, v.dtype, v.units, v.kind) for name, v in description.variables.items()
    }
    return content_hash([recipe_hash(description), meaning, leaves])


def _computed(source: Source) -> Digests:
    description = source.description
    arrays = execution.run(Job(source, BuildPlan.of(description, source.constants().keys())))
    return Digests(
        probe(source),
        {n: manifest.variable_digest(description, n, a.shards) for n, a in arrays.items()},
    )


def derived_files(digests: dict[str, Digests]) -> dict[Path, bytes]:
    """The catalog and the pinned contracts that follow from the recorded digests."""
    datasets = {
        name: _Recorded(recipes.source(name).description, each) for name, each in digests.items()
    }
    entries = [entry for dataset in datasets.values() for entry in dataset.entries()]
    files = {shipped.CATALOG: shipped_catalog(entries)}
    for path in contract_files().values():
        contract = BenchmarkContract.from_yaml(path)
        if datasets.keys() >= set(contract.datasets()):
            current = pinned(contract, datasets.__getitem__)
            files[path] = path.read_bytes() if current == contract else current.to_yaml().encode()
    return files


def recorded_scores() -> dict[str, ScoresBySplit]:
    content = shipped.BASELINE_SCORES.read_bytes()
    return msgspec.json.decode(content, type=dict[str, ScoresBySplit])


def _record_scores(lines: Sequence[str], root: str) -> None:
    """Run the baselines of each contract whose hash is new. Recorded scores never change."""
    contracts = [BenchmarkContract.from_yaml(path) for path in contract_files().values()]
    table = recorded_scores()
    for contract in contracts:
        is_hitran = needs_lines(contract.name)
        if contract.content_hash() in table or (is_hitran and not lines):
            continue
        bench = Benchmark(contract, root, lines=lines if is_hitran else ()).build()
        scores = KnownScores(contract, bench.context).with_baselines().baseline_scores
        table[contract.content_hash()] = scores
        current = {key: table[key] for c in contracts if (key := c.content_hash()) in table}
        text = msgspec.json.format(msgspec.json.encode(current), indent=1)
        shipped.BASELINE_SCORES.write_bytes(text + b"\n")
        click.echo(f"Recorded the baselines of {contract.name}")


@click.command()
@click.argument("names", nargs=-1)
@click.option("--lines", multiple=True, help="The HITRAN file of the -hitran datasets.")
@click.option("--unreleased", is_flag=True, help="Let a recorded digest change.")
@click.option("--root", default="data", help="Where the datasets for baselines are built.")
def main(names: Sequence[str], lines: Sequence[str], unreleased: bool, root: str) -> None:
    """Compute the named datasets, or those that are new or fail their probe."""
    known, before = recipe_files(), recorded()
    digests = {name: before[name] for name in known if name in before}
    for name in names or known:
        if needs_lines(name) and not lines:
            continue
        source = recipes.source(name, Context.at(lines=lines if needs_lines(name) else ()))
        if source.description.name != name:
            raise click.ClickException(f"{lines} are not the lines that {name} pins.")
        if names or name not in before or before[name].probe != probe(source):
            digests[name] = _computed(source)
            if name in before and before[name] != digests[name] and not unreleased:
                raise click.ClickException(
                    f"{name} has changed, and a released name keeps its digest. Give the new "
                    "data a new name, or pass --unreleased."
                )
    digests = dict(sorted(digests.items()))
    files = {shipped.DIGESTS: msgspec.json.format(msgspec.json.encode(digests)) + b"\n"}
    for path, content in (files | derived_files(digests)).items():
        if content != path.read_bytes():
            path.write_bytes(content)
            click.echo(f"Wrote {path.name}")
    _record_scores(lines, root)


if __name__ == "__main__":
    main()
