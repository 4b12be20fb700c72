"""Buckets that grant GetObject alone: nothing can be listed, and a missing key gives 403."""

import numpy as np
import pytest
import s3fs
from scored_samples import record_contract, records

import spectrove
from spectrove.catalogs.index import list_contents
from spectrove.contracts.lookup import keep_contract
from spectrove.contracts.registry import Registry
from spectrove.errors import ListingError, MissingError, StorageError
from spectrove.io.files import is_zarr
from spectrove.io.roots import root_at

TRUTH = records(12, y=("record", np.arange(12.0), {"units": "K"}))


@pytest.fixture(scope="module")
def buckets(s3, tmp_path_factory):
    """A public and a private bucket, with the same dataset and contract."""
    if not s3.is_minio:
        pytest.skip("needs MinIO, as moto accepts any credentials")
    folder, public, private = tmp_path_factory.mktemp("source"), s3.bucket(), s3.bucket()
    keep_contract(record_contract(folder, TRUTH, "[mae]"), root_at(folder))
    for url in (public, private):
        spectrove.mirror(folder, f"{url}/data", ["own"], destination_options=s3.options)
    s3.make_public(public, listing=False)
    root_at(public, s3.options).write("theirs/.zgroup", b"{}")
    return public, private


@pytest.fixture(params=["no credentials", "unknown key", "user with other rights"])
def visitor(request, buckets, s3, s3_proxy, monkeypatch, tmp_path):
    s3_proxy.hides_missing_keys = True
    options = {"key": "stranger", "secret": "strangers-secret"}
    if request.param == "user with other rights":
        other = {"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::other/*"]}
        options = s3.user([other])
    for name, value in s3.environment(options | {"endpoint_url": s3_proxy.url}).items():
        monkeypatch.setenv(name, value)
    if request.param == "no credentials":
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("HOME", str(tmp_path))
    s3fs.S3FileSystem.clear_instance_cache()
    yield
    s3fs.S3FileSystem.clear_instance_cache()


def use_in_every_way(url, cli, folder):
    assert "own" in cli("list", "--root", url, "--json").json["contracts"]
    assert cli("verify", "--root", url).status == 0
    assert cli("mirror", url, folder / "copy").status == 0
    assert cli("verify", "--root", folder / "copy").status == 0
    assert np.array_equal(spectrove.open("own-test", url).x, TRUTH.x)
    assert sum(len(batch["x"]) for batch in spectrove.batches("own-test", 5, root=url)) == 12
    (TRUTH[["y"]] + 2).to_dataframe().to_csv(folder / "guess.csv", index=False)
    assert spectrove.score("own", folder / "guess.csv", root=url).value == 2
    with pytest.raises(MissingError, match="No contract is called"):
        spectrove.score("absent", folder / "guess.csv", root=url)


@pytest.mark.usefixtures("visitor")
def test_a_public_bucket_works_and_a_private_one_names_credentials(buckets, cli, tmp_path):
    public, private = buckets
    use_in_every_way(f"{public}/data", cli, tmp_path)
    assert is_zarr(f"{public}/theirs")
    with pytest.raises(ListingError):
        root_at(f"{public}/data").sizes()
    for command in ("list", "verify"):
        assert "Check your credentials" in cli(command, "--root", f"{private}/data").err


def test_an_absent_name_in_a_registry_and_an_absent_file(buckets, s3, s3_proxy, tmp_path):
    url, contract = f"{buckets[0]}/registry", record_contract(tmp_path, TRUTH, "[mae]")
    Registry(root_at(url, s3.options)).register(contract)
    s3_proxy.hides_missing_keys = True
    visitor = {"anon": True, "endpoint_url": s3_proxy.url}
    registry = Registry(root_at(url, visitor))
    assert registry.standing(contract).status == "pre-registered"
    assert registry.standing(contract.replace(name="other")).status == "exploratory"
    absent = f"{buckets[0]}/absent.csv"
    with pytest.raises(StorageError, match=r"absent\.csv is refused.*the address"):
        spectrove.score(contract, absent, root=tmp_path, storage_options=visitor)


def test_the_same_bucket_works_over_http(buckets, s3_proxy, cli, tmp_path):
    s3_proxy.hides_missing_keys = True
    public, private = (url.replace("s3:/", s3_proxy.url) + "/data" for url in buckets)
    use_in_every_way(public, cli, tmp_path)
    assert "Check your credentials" in cli("list", "--root", private).err
    with pytest.raises(ListingError):
        root_at(public).keys()


def test_a_writer_who_may_not_list_does_not_empty_the_catalog(buckets, s3):
    objects = [buckets[1].replace("s3://", "arn:aws:s3:::") + "/*"]
    rights = {"Effect": "Allow", "Action": ["s3:GetObject", "s3:PutObject"], "Resource": objects}
    root = root_at(f"{buckets[1]}/data", s3.user([rights]))
    with pytest.raises(StorageError, match="may not list"):
        list_contents(root)
    assert list(spectrove.catalog(root)) == ["own-test", "truth/own-test"]
