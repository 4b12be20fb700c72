"""The shipped catalog and contracts are those that today's recipes and generators give."""

import digests
import pytest

from spectrove.building import recipes
from spectrove.contracts.lookup import find_contract
from spectrove.datasets.context import Context
from spectrove.shipped import contract_files, recipe_files

RECORDED = digests.recorded()


@pytest.mark.parametrize("name", recipe_files())
def test_a_few_records_are_as_recorded(name, request):
    lines = []
    if digests.needs_lines(name):
        lines = [request.getfixturevalue("shared") / "lines/ch4_6042-6052_76.data"]
    source = recipes.source(name, Context.at(lines=lines))
    assert source.description.name == name
    assert digests.probe(source) == RECORDED[name].probe


def test_the_catalog_and_the_pins_follow_from_the_digests():
    derived = digests.derived_files(RECORDED)
    assert [path.name for path, content in derived.items() if path.read_bytes() != content] == []
    assert [name for name in contract_files() if not find_contract(name).is_pinned] == []


def test_the_scores_of_each_contracts_baselines_are_recorded():
    contracts, table = [*map(find_contract, contract_files())], digests.recorded_scores()
    assert [c.name for c in contracts if c.content_hash() not in table] == []
    assert len(table) == len(contracts)
    for contract in contracts:
        for split in {"val", "test"} & contract.parts.keys():
            assert list(table[contract.content_hash()][split]) == contract.baseline_names
