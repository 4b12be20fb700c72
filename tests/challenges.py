"""A small gas benchmark, and a challenge on it that is driven through the command line."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import pytest

import spectrove
from spectrove.challenge import entries
from spectrove.challenge.entries import EntryFile, EntryManifest
from spectrove.challenge.inbox import Team
from spectrove.challenge.metadata import ModelCard
from spectrove.challenge.rules import sha256
from spectrove.challenge.storage import ChallengeStorage
from spectrove.contracts import derived, pins
from spectrove.contracts.lookup import find_contract, keep_contract
from spectrove.contracts.terms import MetricSpec, Submission
from spectrove.datasets.reader import StoredDataset
from spectrove.io.roots import root_at

EMAIL = "owl.keeper@example.org"
RECORDS = {"train": 400, "val": 60, "test": 200, "other-test": 100}


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A root with the contracts `small`, and `shifted`, which takes the same model."""
    folder = tmp_path_factory.mktemp("workshop")
    root = root_at(folder / "data")
    for seed, (split, records) in enumerate(RECORDS.items()):
        recipe = {
            "dataset_id": f"small-{split}",
            "instrument_config": ["vi-da-easy-01"],
            "n_records": records,
            "n_points": 128,
            "master_seed": seed,
            "seeding": "keyed",
            "gas": {
                "molecule": "CH4",
                "concentration_ppm": {"low": 1, "high": 1000},
                "path_length_m": 10,
            },
        }
        (folder / "recipe.yaml").write_text(json.dumps(recipe))
        spectrove.build(folder / "recipe.yaml", root=root)
    datasets = {split: f"small-{split}" for split in ("train", "val", "test")}
    small = derived.like(find_contract("ch4-t1-v1"), "small", datasets)
    shifted = derived.like(small, "shifted", datasets | {"test": "small-other-test"}).replace(
        metrics=(*small.metrics, MetricSpec(kind="degradation", against="small")),
        submission=Submission(same_model_as="small"),
    )
    for each in (small, shifted):
        keep_contract(pins.pinned(each, lambda name: StoredDataset(root, name)), root)
    return root.url


@dataclass
class Host:
    """An organiser's view of a challenge called `cup`."""

    cli: object
    folder: Path
    workshop: str
    public: str
    inbox: str
    private: str
    tokens: dict = field(default_factory=dict)

    def run(self, *arguments):
        roots = ("--root", self.public, "--private-root", self.private)
        return self.cli("challenge", *arguments, *roots, "--json")

    def ok(self, *arguments):
        done = self.run(*arguments)
        assert done.status == 0, done.out
        return done.json

    def create(self, *options, contracts=("small",), teams=("owls",), deadline="1d"):
        places = ("--inbox", self.inbox, "--from", self.workshop)
        self.ok("create", "cup", *contracts, *places, "--deadline", deadline, *options)
        self.tokens = {team: self.ok("invite", team)["token"] for team in teams}
        return self

    def visit(self, *arguments):
        """A command of someone who has no private root."""
        nothing = ("--private-root", self.folder / "nothing")
        return self.cli("challenge", *arguments, "--root", self.public, *nothing, "--json")

    @property
    def storage(self):
        return ChallengeStorage.open(spectrove.Context.at(self.public, private_root=self.private))

    def truth(self, contract="small"):
        name = self.storage.contracts[f"cup-{contract}"].test.dataset
        split = StoredDataset(self.storage.public, name)
        return split["record_id"].read(), split["concentration_ppm"].read()

    def table(self, values, contract="small"):
        """A file of predictions: the truth, with errors of this size if `values` is a number."""
        ids, truth = self.truth(contract)
        count = len(list(self.folder.glob("*.csv")))
        if np.isscalar(values):
            values = truth + values * np.random.default_rng(count).standard_normal(len(ids))
        rows = (f"{each},{float(value)!r}" for each, value in zip(ids, values, strict=True))
        path = self.folder / f"predictions-{count}.csv"
        path.write_text("\n".join(["record_id,concentration_ppm", *rows, ""]))
        return path

    def submit(self, team, predictions, *options, contract="small", **metadata):
        about = {"name": "net", "authors": f"O. Keeper <{EMAIL}>", "affiliations": "Aviary"}
        about |= {"description": f"Ask {EMAIL}.", "email": EMAIL} | metadata
        (path := self.folder / "metadata.json").write_text(json.dumps(about))
        token = ("--token", self.tokens.get(team, team))
        return self.visit("submit", contract, predictions, "--metadata", path, *token, *options)

    def send(self, team, files, /, *, signer=None, contract="small", **changes):
        """Put files in the inbox as a client that checks nothing would, and return the receipt."""
        storage = self.storage
        own = Team.of_token(storage, self.tokens[team])
        claim = EntryManifest(
            challenge=storage.hash,
            team=own.id,
            contract=f"cup-{contract}",
            model=ModelCard(name="raw"),
            predictions={"test": "x"},
            files={"x": EntryFile(size=0, sha256="0" * 64)},
        )
        stated = msgspec.to_builtins(claim) | {
            "predictions": {"test": next(iter(files)).split("/")[0]},
            "files": {k: {"size": len(v), "sha256": sha256(v)} for k, v in files.items()},
        }
        content = json.dumps(stated | changes).encode()
        receipt = entries.receipt_of(content)
        for name, data in (files | {entries.MANIFEST: content}).items():
            if ".." not in name:
                storage.inbox.write(f"{own.folder}/{receipt}/{name}", data)
        seal = (Team.of_token(storage, self.tokens[signer]) if signer else own).seal(receipt, EMAIL)
        storage.inbox.write(f"{own.folder}/{receipt}.seal", seal.to_json())
        return receipt

    def evaluate(self):
        return {each["receipt"]: each for each in self.ok("evaluate")["entries"]}

    def board(self):
        return self.visit("leaderboard").json


@pytest.fixture
def host(cli, tmp_path, workshop):
    """In local folders, and not yet created."""
    return Host(cli, tmp_path, workshop, *(str(tmp_path / n) for n in ("public", "inbox", "vault")))


@pytest.fixture
def unscreened(monkeypatch):
    """Spares tests that send only sound files the child processes."""
    monkeypatch.setattr("spectrove.challenge.screening.in_child", lambda work, _: work())
