import pytest

from spectrove.contracts.lookup import find_contract


@pytest.fixture
def audit(built, cli):
    def run(contract):
        if contract == "ch4-t3-v1":  # Its model is that of T1.
            built(*find_contract("ch4-t1-v1").datasets())
        done = cli(
            "audit", contract, "--root", built(*find_contract(contract).datasets()), "--json"
        )
        assert done.status == bool(done.json["findings"])
        return done.json["findings"]

    return run


@pytest.mark.parametrize(
    ("contract", "check", "words", "size"),
    [
        ("ch4-t1-v0", "shared-seeds", "of ch4-t1-test-v0 share", 334),
        ("ch4-t5-v0", "shared-instruments", "ch4-t5-train-v0", 2000),
        ("ch4-t5-v0", "constant-wins", "adev_longest_tau", pytest.approx(0, abs=1e-9)),
        ("ch4-t6-v0", "giveaway", "quantisation step", 1),
        ("ch4-t7-v0", "weak-baseline", "planck-bridge", pytest.approx(1 - 130.7 / 132.7, abs=1e-3)),
        ("ch4-t8-v0", "weak-baseline", "mae_h2o_ppm", pytest.approx(1 - 3937 / 3220, abs=1e-3)),
        ("ch4-ndir-v0", "shared-ids", "ch4-ndir-test-heldout-v0", 333),
    ],
)
def test_each_known_fault_of_v0_is_found_with_its_size(audit, contract, check, words, size):
    sizes = [f["size"] for f in audit(contract) if f["check"] == check and words in f["message"]]
    assert size in sizes


@pytest.mark.parametrize("task", [*(f"t{n}" for n in range(1, 10)), "ndir"])
def test_v1_has_no_findings(audit, task):
    assert audit(f"ch4-{task}-v1") == []
