"""Publishing on a stand-in for the Hugging Face Hub, through the real clients."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import markdown
import msgspec
import pytest
import yaml
from samples import Ramps

import spectrove
from spectrove.building import builder
from spectrove.building.builder import build_source
from spectrove.catalogs import mirroring
from spectrove.catalogs.index import listed
from spectrove.catalogs.verification import verify
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import GatedError, InputError, StorageError
from spectrove.io.hub import HubRoot
from spectrove.io.roots import root_at

URL = "hf://datasets/me/ramps"
TITLE = "a | b\n---\n<script>alert(1)</script> [link](http://example.org) `code` <!-- **"


@dataclass(frozen=True)
class Titled(Ramps):
    @property
    def description(self):
        texts = {"title": TITLE, "credit": f"Made by {TITLE}", "licence": "CC-BY-4.0"}
        return msgspec.structs.replace(super().description, **texts)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    build_source(Titled("train"), root_at(folder), shard_rows=16)
    build_source(Ramps("test", "test", records=40), root_at(folder))
    return folder


def is_sound():
    return all(verdict.ok for verdict in verify(root_at(URL)))


def card_of(hub):
    _, front, body = (
        (hub.repositories["me/ramps"].folder / "README.md").read_text().split("---\n", 2)
    )
    return yaml.safe_load(front), body


def test_few_commits_with_the_catalog_last_and_a_card_that_works(source, hub):
    assert "private until" in spectrove.mirror(source, URL).notes[0]
    repository = hub.repositories["me/ramps"]
    assert repository.private
    files = sum(map(len, repository.commits[:-1]))
    assert [len(each) for each in repository.commits] == [99, files - 99, 2]
    assert repository.commits[-1] == ["README.md", "catalog.yaml"]
    about, body = card_of(hub)
    assert about["license"] == ["cc-by-4.0", "unknown"]
    page = markdown.markdown(body, extensions=["tables", "fenced_code"])
    assert not re.search("<script|<a |<strong|<hr", page)
    assert page.count("<td>") == 2 * 8
    assert page.count("[link](http://example.org) `code` &lt;!-- **") == 2
    checks = """
assert dataset.sizes["record"] == 300
assert labels["train"][:]["slope"] == dataset.slope.values.tolist()
assert labels["train"][7]["record_id"] == "é7"
assert datasets.load_dataset("me/ramps", "test")["test"].column_names == ["record_id"]
"""
    snippet = re.search("```python\n(.*?)```", body, re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", snippet + checks], check=True)


def test_what_the_owner_wrote_in_the_card_is_kept(source, hub):
    card = hub.repository("me/ramps").folder / "README.md"
    card.write_bytes(b"\xef\xbb\xbf---\r\ntags: [methane]\r\nlicense: mit\r\n---\r\n# Mine\r\n")
    spectrove.mirror(source, URL, "test")
    card.write_text(card.read_text() + "\nMy last word.\n")
    spectrove.mirror(source, URL, "train")
    about, body = card_of(hub)
    assert (about["tags"][0], about["license"][0]) == ("methane", "mit")
    assert [each["config_name"] for each in about["configs"]] == ["train", "test"]
    assert body.strip().startswith("# Mine")
    assert body.strip().endswith("My last word.")
    assert body.count("## Datasets") == 1


def test_mirrors_at_once_keep_each_others_entries(source, hub):
    hub.repository("me/ramps")
    waiting = [lambda: spectrove.mirror(source, URL, "train")]

    def overtake(request):
        if "/commit/" in request.path and b"List the" in request.body and waiting:
            with ThreadPoolExecutor() as pool:
                pool.submit(waiting.pop()).result()

    hub.fault = overtake
    spectrove.mirror(source, URL, "test")
    assert not waiting
    assert listed(root_at(URL)) == listed(root_at(source))


def test_an_interrupted_upload_resumes(source, hub):
    repository = hub.repository("me/ramps")
    hub.fault = lambda request: 403 if "/commit/" in request.path and repository.commits else None
    with pytest.raises(StorageError, match="refused"):
        spectrove.mirror(source, URL)
    assert not (repository.folder / "catalog.yaml").exists()
    hub.fault = lambda request: None
    spectrove.mirror(source, URL)
    shards = [key for commit in repository.commits for key in commit if "/c." in key]
    assert len(shards) == len(set(shards))
    assert is_sound()


def test_a_build_goes_up_in_two_commits_and_can_be_replaced(hub, tmp_path):
    expected = build_source(Ramps(), root_at(tmp_path / "local"))
    assert build_source(Ramps(), root_at(URL)) == expected == build_source(Ramps(), root_at(URL))
    assert len(hub.repositories["me/ramps"].commits) == 2
    with pytest.raises(InputError, match="--replace"):
        build_source(Ramps(seed=1), root_at(URL))
    root = root_at(URL, private=tmp_path / "private")
    build_source(Ramps(records=20, truth_access="gated"), root, replace=True)
    assert len(root.keys("ramps.zarr/signal")) == 2
    assert not root.keys("truth")
    assert verify(root)[0].truth_checked
    assert is_sound()


def files_of(root):
    keys = set(root_at(root).keys()) - {".gitattributes", "README.md"}
    return {key: root_at(root).read(key) for key in keys if not key.startswith("tables/")}


def versions(tmp_path, shard_rows):
    """Two roots with a dataset of one name, whose ids and coordinates are the same files."""
    for seed in (0, 1):
        ramps = Ramps(role="test", records=320 - 16 * seed, samples=8, seed=seed)
        build_source(ramps, root_at(tmp_path / str(seed)), shard_rows=shard_rows)
    return tmp_path / "0", tmp_path / "1"


@pytest.mark.parametrize("shard_rows", [128, 8], ids=["one commit", "several"])
def test_a_replacement_keeps_its_truth_and_its_unchanged_files(hub, tmp_path, shard_rows):
    old, new = versions(tmp_path, shard_rows)
    spectrove.mirror(old, URL)
    commits = hub.repositories["me/ramps"].commits
    commits.clear()
    spectrove.mirror(new, URL, replace=True)
    assert files_of(URL) == files_of(new)
    assert (len(commits) == 2) == (shard_rows == 128)
    assert max(map(len, commits)) < 100
    # huggingface_hub 1.17 to 2.0 lose a file that one commit both deletes and adds unchanged.
    for paths in commits:
        folders = tuple(f"{path.rstrip('/')}/" for path in paths)
        assert not [path for path in paths if path.rstrip("/").startswith(folders)]
    assert all(len(set(paths)) == len(paths) for paths in commits)


def test_the_hub_has_a_whole_version_after_every_commit_of_a_replacement(
    hub, tmp_path, monkeypatch
):
    monkeypatch.setattr(HubRoot, "FILES_A_COMMIT", 12)
    old, new = versions(tmp_path, 128)
    spectrove.mirror(old, URL)
    repository, records = hub.repositories["me/ramps"], []

    def look(request):
        if "/commit/" in request.path:
            split = StoredDataset(root_at(repository.folder), "ramps")
            for store in (split.public, split.truth):
                assert not any(map(store.fault, store.shards))
            records.append(split.description.records)
            return 403 if records[-3:] == [320, 304, 304] else None
        return None

    hub.fault = look
    with pytest.raises(StorageError, match="refused"):
        spectrove.mirror(new, URL, replace=True)
    spectrove.mirror(new, URL, replace=True)
    assert records == sorted(records, reverse=True)
    assert files_of(URL) == files_of(new)


def test_gated_truth_that_is_built_again_for_the_hub_keeps_its_digest(hub, tmp_path):
    root, ramps = root_at(URL, private=tmp_path), Ramps(role="test", truth_access="gated")
    first = build_source(ramps, root)
    assert build_source(ramps, root, replace=True) == first


def test_a_build_succeeds_if_its_twin_uploads_first(hub, monkeypatch):
    def after_the_twin(*arguments, **options):
        monkeypatch.setattr(builder, "mirror", mirror)
        build_source(Ramps(records=20), root_at(URL), replace=True)
        return mirror(*arguments, **options)

    mirror = builder.mirror
    monkeypatch.setattr(builder, "mirror", after_the_twin)
    assert build_source(Ramps(records=20), root_at(URL), replace=True).description.records == 20
    assert is_sound()


def test_a_file_that_the_hub_lacks_after_an_upload_is_reported(source, hub):
    repository = hub.repository("me/ramps")
    repository.drops = "truth/test.zarr/slope/c.0"
    with pytest.raises(StorageError, match=r"lacks 1 of the files .* slope/c\.0"):
        spectrove.mirror(source, URL, "test")
    repository.drops = None
    spectrove.mirror(source, URL, "test")
    assert is_sound()


def test_a_licence_that_is_added_later_reaches_the_card(hub):
    build_source(Ramps(records=20), root_at(URL))
    build_source(Titled(records=20), root_at(URL))
    assert "cc-by-4.0" in card_of(hub)[0]["license"]
    assert is_sound()


def test_a_private_root_may_not_be_in_the_repository_of_the_public_one(source, hub):
    hub.repository("me/ramps", private=True)
    private = root_at("hf://datasets/Me/Ramps@other/truth")
    with pytest.raises(GatedError, match="lies in"):
        private.make_private(root_at(f"{URL}/public"))


def test_too_many_files_are_refused_before_any_upload(source, hub, monkeypatch):
    monkeypatch.setattr(mirroring, "FILES_A_FOLDER", 10)
    with pytest.raises(InputError, match="larger --shard-rows"):
        spectrove.mirror(source, URL)
    assert not hub.repositories["me/ramps"].commits


def test_a_folder_of_a_public_repository_is_read_without_a_token(source, hub, monkeypatch):
    spectrove.mirror(source, f"{URL}@main/some/folder", "test", public=True)
    monkeypatch.delenv("HF_TOKEN")
    hub.requests.clear()
    assert len(next(spectrove.batches("test", 8, root=f"{URL}/some/folder"))["signal"]) == 8
    assert len(hub.requests) == 3
    hub.repositories["me/ramps"].private = True
    with pytest.raises(StorageError, match="does not exist, or is private"):
        spectrove.open("test", URL)
