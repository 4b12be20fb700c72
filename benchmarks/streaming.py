"""Training from a remote root: the 50k tier over HTTP and S3, against xarray and TensorStore.

The servers run on this machine, so they share its cores with the readers. S3 is MinIO if that is
on the PATH, and else moto, which is slow. Times leave out Python's start and the imports.
"""

import os
import sys
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import spectrove
from benchmarks.harness import WORK, Row, measure, report, scratch, timed

TRAIN, TEST, CONTRACT = "ch4-t1-train-v1-50k", "ch4-t1-test-v1-10k", "ch4-t1-v1-large"
RECORDS, BATCH = 50_000, 256
VARIABLES = ["raw_scan", "concentration_ppm"]
LATENCY = 0.03


def our_epoch(url: str, shuffle: bool = True, variables: list[str] | None = VARIABLES) -> float:
    def epoch() -> None:
        batches = spectrove.batches(TRAIN, BATCH, shuffle, variables=variables, root=url)
        assert sum(len(batch["raw_scan"]) for batch in batches) == RECORDS

    return timed(epoch, 5)


def our_scan(url: str) -> float:
    return our_epoch(url, shuffle=False)


def our_full_epoch(url: str) -> float:
    return our_epoch(url, variables=None)


def our_dask_scan(url: str) -> float:
    return timed(lambda: spectrove.open(TRAIN, url)[VARIABLES].sum(skipna=False).compute())


def xarray_epoch(url: str) -> float:
    """From three batches. Without dask, only the chunks that hold the rows are read."""
    import xarray

    dataset = xarray.open_zarr(f"{url}/{TRAIN}.zarr", zarr_format=3, chunks=None)[VARIABLES]
    dataset = dataset.reset_coords(drop=True)
    rows = iter(np.random.default_rng(0).permutation(RECORDS)[: 3 * BATCH].reshape(3, BATCH))
    return timed(lambda: dataset.isel(record=np.sort(next(rows))).load()) * RECORDS / BATCH


def xarray_scan(url: str) -> float:
    import xarray

    def scan() -> None:
        # Whole shards, where by default each of Zarr's small inner chunks would be a task.
        dataset = xarray.open_zarr(f"{url}/{TRAIN}.zarr", zarr_format=3, chunks={"record": 4096})
        dataset[VARIABLES].sum(skipna=False).compute()

    return timed(scan)


def tensorstore_scan(url: str) -> float:
    import tensorstore

    def scan() -> None:
        for name in VARIABLES:
            path = f"{TRAIN}.zarr/{name}/"
            place = {"driver": "http", "base_url": url, "path": path}
            if url.startswith("s3://"):
                place = {"driver": "s3", "bucket": url.removeprefix("s3://"), "path": path}
                place |= {"endpoint": os.environ["AWS_ENDPOINT_URL"], "aws_region": "us-east-1"}
                place |= {"aws_credentials": {"type": "environment"}}
            array = tensorstore.open({"driver": "zarr3", "kvstore": place}).result()
            ahead: deque[tensorstore.Future] = deque()
            for start in range(0, RECORDS, 4096):
                ahead.append(array[start : min(start + 4096, RECORDS)].read())
                if len(ahead) > 3:
                    ahead.popleft().result()
            for each in ahead:
                each.result()

    return timed(scan)


def build_seconds(workers: int) -> float:
    spectrove.build("ch4-t1-val-v1", scratch("streaming/build"))  # Loads the kernels.

    def once() -> float:
        folder = scratch("streaming/build")
        start = time.perf_counter()
        spectrove.build(TRAIN, folder, workers=workers)
        return time.perf_counter() - start

    return float(np.median([once() for _ in range(3)]))


def apart(job, url: str, environment: dict[str, str]) -> tuple[float, float]:
    """A job's seconds and peak megabytes, in a process of its own."""
    command = [sys.executable, "-m", "benchmarks.streaming", job.__name__, url]
    run = measure(command, env=environment)
    return float(run.output), run.megabytes


def speed_rows(url: str, environment: dict[str, str]) -> list[Row]:
    jobs = (our_epoch, our_scan, our_dask_scan, xarray_epoch, xarray_scan, tensorstore_scan)
    epoch, scan, lazy, isel, stock, tensorstore = (apart(j, url, environment)[0] for j in jobs)
    return [
        Row("shuffled epoch", epoch, "s", "xarray.isel", isel, "10×"),
        Row("shuffled epoch", epoch, "s", "our faster scan", min(scan, lazy), "0.9×"),
        Row("sequential batches", scan, "s", "xarray with dask", stock, "1×"),
        Row("sum over `spectrove.open`", lazy, "s", "xarray with dask", stock, "1×"),
        Row("sequential batches", scan, "s", "TensorStore", tensorstore),
    ]


def traffic_rows(url: str, server, options: dict[str, str] | None, local: Path) -> list[Row]:
    def requests(job) -> list:
        server.requests.clear()
        job()
        time.sleep(0.2)  # For anything that was read ahead.
        return list(server.requests)

    where = {"root": url, "storage_options": options}
    predictions = spectrove.open(TEST, local, truth=True)[["concentration_ppm"]].to_dataframe()
    first = requests(lambda: next(spectrove.batches(TRAIN, BATCH, **where)))
    record = requests(lambda: spectrove.open(TRAIN, **where).isel(record=12_345).load())
    score = requests(lambda: spectrove.score(CONTRACT, predictions, **where))
    signals = [each for each in score if "raw_scan" in each.path or "absorbance" in each.path]
    return [
        Row("first batch, all variables", len(first), "requests", target="at most 10"),
        Row("one record", sum(each.sent for each in record) / 1e6, "MB", target="under 1 MB"),
        Row("signals read to score T1", len(signals), "requests", target="none"),
    ]


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from servers import FileServer, Proxy, s3_server

    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    local = scratch("streaming") / "root"
    for name in (TRAIN, TEST):
        spectrove.build(name, local)
    with ExitStack() as stack:
        web = stack.enter_context(FileServer(local))
        s3 = stack.enter_context(s3_server(WORK / "streaming"))
        proxy = stack.enter_context(Proxy(s3.endpoint))
        bucket, proxied = s3.bucket(), s3.options | {"endpoint_url": proxy.url}
        spectrove.mirror(local, bucket, destination_options=s3.options)
        for title, url, server, options in (
            ("HTTP", web.url, web, None),
            ("S3 (MinIO)" if s3.is_minio else "S3 (moto)", bucket, proxy, proxied),
        ):
            rows = speed_rows(url, s3.environment()) + traffic_rows(url, server, options, local)
            memory = apart(our_full_epoch, url, s3.environment())[1]
            report(title, [*rows, Row("peak memory, all variables", memory, "MB", target="500 MB")])
            server.latency = LATENCY
            report(f"{title}, 30 ms a request", speed_rows(url, s3.environment(proxied)))
    one, two = build_seconds(1), build_seconds(2)
    report("A local build", [Row("50,000 records, two workers", two, "s", "one", one, "1.7×")])
    scratch("streaming")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(globals()[sys.argv[1]](sys.argv[2]))
    else:
        main()
