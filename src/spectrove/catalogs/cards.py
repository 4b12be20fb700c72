"""The dataset card on the Hub. Whatever its owner has written in it is kept."""

import html
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from spectrove.catalogs import side_tables
from spectrove.datasets.manifest import Manifest
from spectrove.documents import parse, to_yaml
from spectrove.errors import InputError

CARD = "README.md"
_BEGIN = "<!-- spectrove mirror rewrites what is between this line and the next such one. -->"
_END = "<!-- The end of what spectrove mirror rewrites. -->"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*(\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_TAGS = ("benchmark", "spectrove", "zarr")
# The Hub refuses a card with a licence that it doesn't know.
_LICENCES = re.compile(
    r"apache-2\.0|mit|bsd-[23]-clause|cc0-1\.0|odbl|odc-by|cc-by(-nc)?(-sa|-nd)?-4\.0"
)
_SPLITS = {"train": "train", "val": "validation", "test": "test"}


def revised(card: bytes, url: str, manifests: Sequence[Manifest], tables: Collection[str]) -> bytes:
    """`card`, describing the given public stores. `tables` are the keys of the side tables."""
    if not manifests:
        return card
    try:
        text = card.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{url}/{CARD} is not UTF-8 text. Save it as that.") from None
    front = _FRONT_MATTER.match(text)
    about = parse(front[1], f"{url}/{CARD}") if front and front[1].strip() else {}
    before, _, rest = text[front.end() if front else 0 :].partition(_BEGIN)
    tabled = [each for each in manifests if side_tables.key(each) in tables]
    parts = [before.strip(), _BEGIN, *_sections(url, manifests, tabled), _END]
    body = "\n\n".join(filter(None, [*parts, rest.rpartition(_END)[2].strip()]))
    return f"---\n{to_yaml(_about(about, manifests, tabled))}---\n\n{body}\n".encode()


def _about(
    old: dict[str, Any], manifests: Sequence[Manifest], tabled: Sequence[Manifest]
) -> dict[str, Any]:
    def joined(key: str, ours: Iterable[str]) -> list[object]:
        theirs = old.get(key) or []
        theirs = theirs if isinstance(theirs, list) else [theirs]
        return theirs + sorted(each for each in set(ours) if each not in theirs)

    stated = (each.description.licence.lower().replace(" ", "-") for each in manifests)
    licences = (
        each if _LICENCES.fullmatch(each) else "other" if each else "unknown" for each in stated
    )
    names = {each.description.name for each in tabled}
    configs = [
        each
        for each in joined("configs", ())
        if not isinstance(each, dict) or each.get("config_name") not in names
    ]
    has_default = any(isinstance(each, dict) and each.get("default") for each in configs)
    # A test split has fewer columns than its training split, so each is a configuration.
    for number, each in enumerate(
        sorted(tabled, key=lambda each: each.description.role != "train")
    ):
        files = [{"split": _SPLITS[each.description.role], "path": side_tables.key(each)}]
        default = {"default": True} if number == 0 and not has_default else {}
        configs.append({"config_name": each.description.name, "data_files": files} | default)
    ours = {"license": joined("license", licences), "tags": joined("tags", _TAGS)}
    return old | ours | ({"configs": configs} if configs else {})


def _plain(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return html.escape(re.sub(r"([\\`*_\[\]|~$#!])", r"\\\1", " ".join(text.split())), quote=False)


def _sections(url: str, manifests: Sequence[Manifest], tabled: Sequence[Manifest]) -> Iterable[str]:
    described = [each.description for each in manifests]
    yield "## Datasets"
    yield "Each split is one Zarr v3 store. `catalog.yaml` lists them all for Intake."
    rows: list[tuple[str, ...]] = [
        ("dataset", "title", "tasks", "split", "records", "truth", "licence", "digest"),
        ("---",) * 8,
    ]
    for each, manifest in zip(described, manifests, strict=True):
        texts = (each.name, each.title, ", ".join(each.tasks), each.role, f"{each.records:,}")
        cells = (*texts, each.truth_access, each.licence or "not stated", manifest.digest[:12])
        rows.append(tuple(map(_plain, cells)))
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield "## Use"
    name = min(described, key=lambda each: each.role != "train").name
    lines = ["import spectrove", "", f"dataset = spectrove.open({name!r}, root={url!r})"]
    if tabled and url.count("/") == "hf://datasets/USER/NAME".count("/"):
        repository, _, revision = url.removeprefix("hf://datasets/").partition("@")
        table = min(tabled, key=lambda each: each.description.role != "train").description.name
        branch = f", revision={revision!r}" * bool(revision)
        lines += ["", "# Just the ids and public labels, as the viewer shows them:"]
        lines += [
            "import datasets",
            "",
            f"labels = datasets.load_dataset({repository!r}, {table!r}{branch})",
        ]
    yield "\n".join(["```python", *lines, "```"])
    if credits := dict.fromkeys(each.credit for each in described if each.credit):
        yield "## Credit"
        yield from (f"- {_plain(credit)}" for credit in credits)
