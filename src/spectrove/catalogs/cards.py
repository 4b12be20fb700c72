"""What the Hugging Face Hub shows of a root: its dataset card, and tables for the viewer.

Whatever the owner has written in the card is kept. The viewer reads no Zarr, so each dataset's ids
and public labels are also stored as Parquet.
"""

import html
import io
import re
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from spectrove.datasets.manifest import Manifest
from spectrove.datasets.schema import Description
from spectrove.documents import parse, to_yaml
from spectrove.io.text import read_text
from spectrove.text_tables import text_table

if TYPE_CHECKING:
    from spectrove.datasets.reader import Store

CARD = "README.md"
TABLES = "tables"
_ROW_GROUP_ROWS = 1 << 16
_BEGIN = "<!-- spectrove mirror rewrites what is between this line and the next such one. -->"
_END = "<!-- The end of what spectrove mirror rewrites. -->"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*(\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_TAGS = ("benchmark", "spectrove", "zarr")
# The Hub refuses a card with a licence that it doesn't know.
_LICENCES = re.compile(
    r"unknown|apache-2\.0|mit|bsd-[23]-clause|cc0-1\.0|odbl|odc-by|cc-by(-nc)?(-sa|-nd)?-4\.0"
)
_HEADINGS = ("dataset", "title", "tasks", "split", "records", "truth", "licence", "digest")
_SPLITS = {"train": "train", "val": "validation", "test": "test"}


def revised_card(
    card: bytes, url: str, manifests: Sequence[Manifest], tables: Collection[str]
) -> bytes:
    """`card`, describing the given public stores. `tables` are the keys of the viewer's tables."""
    if not manifests:
        return card
    text = read_text(card, f"{url}/{CARD}")
    front = _FRONT_MATTER.match(text)
    about = parse(front[1], f"{url}/{CARD}") if front and front[1].strip() else {}
    before, _, rest = text[front.end() if front else 0 :].partition(_BEGIN)
    described = [manifest.description for manifest in manifests]
    tabled = [dataset for dataset in described if table_key(dataset) in tables]
    tabled.sort(key=lambda dataset: dataset.role != "train")
    parts = [before.strip(), _BEGIN, *_sections(url, manifests, tabled), _END]
    body = "\n\n".join(filter(None, [*parts, rest.rpartition(_END)[2].strip()]))
    return f"---\n{to_yaml(_front_matter(about, described, tabled))}---\n\n{body}\n".encode()


def _front_matter(
    old: dict[str, Any], described: Sequence[Description], tabled: Sequence[Description]
) -> dict[str, Any]:
    def joined(key: str, ours: Iterable[str]) -> list[object]:
        theirs = old.get(key) or []
        theirs = theirs if isinstance(theirs, list) else [theirs]
        return theirs + sorted(value for value in set(ours) if value not in theirs)

    stated = (dataset.licence.lower().replace(" ", "-") or "unknown" for dataset in described)
    licences = (licence if _LICENCES.fullmatch(licence) else "other" for licence in stated)
    names = {dataset.name for dataset in tabled}
    configs = [
        config
        for config in joined("configs", ())
        if not isinstance(config, dict) or config.get("config_name") not in names
    ]
    # A test split has fewer columns than its training split, so each is a configuration.
    for dataset in tabled:
        files = [{"split": _SPLITS[dataset.role], "path": table_key(dataset)}]
        has_default = any(isinstance(config, dict) and config.get("default") for config in configs)
        default = {} if has_default else {"default": True}
        configs.append({"config_name": dataset.name, "data_files": files} | default)
    ours = {"license": joined("license", licences), "tags": joined("tags", _TAGS)}
    return old | ours | ({"configs": configs} if configs else {})


def _plain(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return html.escape(re.sub(r"([\\`*_\[\]|~$#!])", r"\\\1", " ".join(text.split())), quote=False)


def _sections(
    url: str, manifests: Sequence[Manifest], tabled: Sequence[Description]
) -> Iterable[str]:
    described = [manifest.description for manifest in manifests]
    yield "## Datasets"
    yield "Each split is one Zarr v3 store. `catalog.yaml` lists them all for Intake."
    rows = []
    for dataset, manifest in zip(described, manifests, strict=True):
        about = (dataset.name, dataset.title, ", ".join(dataset.tasks), dataset.role)
        terms = (dataset.truth_access, dataset.licence or "not stated", manifest.digest[:12])
        rows.append(tuple(map(_plain, (*about, f"{dataset.records:,}", *terms))))
    yield text_table(rows, _HEADINGS, "github")
    yield "## Use"
    name = min(described, key=lambda dataset: dataset.role != "train").name
    lines = ["import spectrove", "", f"dataset = spectrove.open({name!r}, root={url!r})"]
    if tabled and url.count("/") == "hf://datasets/USER/NAME".count("/"):
        repository, _, revision = url.removeprefix("hf://datasets/").partition("@")
        branch = f", revision={revision!r}" if revision else ""
        lines += ["", "# Just the ids and public labels, as the viewer shows them:"]
        call = f"datasets.load_dataset({repository!r}, {tabled[0].name!r}{branch})"
        lines += ["import datasets", "", f"labels = {call}"]
    yield "\n".join(["```python", *lines, "```"])
    if credits := dict.fromkeys(dataset.credit for dataset in described if dataset.credit):
        yield "## Credit"
        yield from (f"- {_plain(credit)}" for credit in credits)


def table_key(dataset: Description) -> str:
    return f"{TABLES}/{dataset.name}.parquet"


def table_columns(manifest: Manifest) -> list[str]:
    """A truth store has none, and the public store of a test split has no labels."""
    records, variables = tuple(manifest.description.sizes)[:1], manifest.description.variables
    names = [] if manifest.truth else [n for n in manifest.arrays if variables[n].dims == records]
    return [name for name in names if variables[name].kind in ("coordinate", "label")]


def viewer_table(store: "Store") -> bytes:
    """The Parquet file of a store's `table_columns`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    arrays = [store.arrays[name] for name in table_columns(store.manifest)]
    schema = pa.schema(
        pa.field(
            array.name,
            pa.string() if array.is_text else pa.from_numpy_dtype(array.dtype),
            metadata={"units": array.variable.units} if array.variable.units else None,
        )
        for array in arrays
    )
    file = io.BytesIO()
    with pq.ParquetWriter(file, schema, compression="zstd", write_page_index=True) as writer:
        for start in range(0, len(arrays[0]), _ROW_GROUP_ROWS):
            columns = [array.read(start, start + _ROW_GROUP_ROWS) for array in arrays]
            writer.write(pa.table(columns, schema=schema))
    return file.getvalue()
