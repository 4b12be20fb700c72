"""The frozen, hashed document that defines a benchmark."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from html import escape
from typing import Annotated, Any, Literal, Self

import msgspec

from spectrove import documents, plugins
from spectrove.contracts import terms
from spectrove.contracts.terms import Carrier, Field, MetricSpec, SplitDatasets
from spectrove.datasets.schema import Name, VariableName
from spectrove.documents import Document
from spectrove.errors import InputError, checks_arguments, suggest, wrong_type
from spectrove.io.addresses import StorageOptions, public_url
from spectrove.io.roots import open_file, read_document

FORMAT = 1
SPLITS = ("train", "val", "test")
_NAMED_BY = {"metrics": "kind", "baselines": "name", "breakdowns": "variable"}
"""In these lists, a bare word stands for a mapping with this one key."""
_PLUGIN_METHODS = {"metrics": "statistics", "baselines": "fit", "splitters": "roles"}
"""The method by which an object of each kind of plug-in is known."""
_SCALES = {"correlation_km", "correlation_days"}

_NUMBER = r"(0|[1-9]\d*)"
_SEMANTIC_VERSION = rf"^{_NUMBER}\.{_NUMBER}\.{_NUMBER}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$"
DERIVED = {
    *("inputs", "outputs", *SPLITS, "track", "chain"),
    *("baseline_scores", "frozen_baselines", "draft_hash", "cut_format"),
}
_Scale = Annotated[float, msgspec.Meta(ge=0)]


class BenchmarkContract(Document, frozen=True, kw_only=True):
    """What goes in and comes out of a model, on which data, and how it is scored.

    Make one with `from_yaml` or `from_dict`. Its fields are the keys of its file.

    >>> records = {"kind": "records", "variables": {"y": {"dims": ["record"]}}}
    >>> keys = {"name": "mine", "version": "1.0.0", "task": "regression", "metrics": ["mae"]}
    >>> keys |= {"outputs": [records], "test": {"dataset": "mine-test"}}
    >>> contract = BenchmarkContract.from_dict(keys)
    >>> contract.primary.key, contract.is_pinned
    ('mae', False)
    """

    format: int = FORMAT
    name: Name
    version: Annotated[str, msgspec.Meta(pattern=_SEMANTIC_VERSION, max_length=64)]
    """A semantic version, such as 1.0.0."""
    title: str = ""
    aliases: tuple[Name, ...] = ()
    task: Name
    variant: terms.Variant = "deterministic"
    known_faults: str = ""
    """One line that every report repeats."""

    files: dict[str, str] = {}
    """The addresses of the files that datasets are cut from. They are not hashed."""
    data: terms.DataPlan | None = None
    splitter: terms.SplitterSettings | None = None
    correlation_km: _Scale | None = None
    correlation_days: _Scale | None = None

    metrics: Annotated[tuple[MetricSpec, ...], msgspec.Meta(min_length=1)]
    """The first one is the primary score."""
    weights: VariableName | None = None
    """A stored variable that weighs each record, point or cell in every score."""
    breakdowns: tuple[terms.Breakdown, ...] = ()
    resampling: terms.Resampling = terms.Resampling()
    baselines: tuple[terms.BaselineSpec, ...] = ()
    submission: terms.Submission = terms.Submission()
    max_test_evaluations: Annotated[int, msgspec.Meta(ge=1)] = 1

    inputs: tuple[Carrier, ...] = ()
    outputs: tuple[Carrier, ...] = ()
    train: SplitDatasets | None = None
    val: SplitDatasets | None = None
    test: SplitDatasets | None = None
    held_out: dict[Name, SplitDatasets] = {}
    """Further test splits with inputs of their own. Each is a track with its own predictions."""
    track: Name = "test"
    """The track whose figures are the report's `scores`."""
    chain: tuple[str, ...] = ()
    """The hashes of the contracts that this one joins end to end."""
    baseline_scores: dict[Name, dict[Name, dict[str, float]]] = {}
    """By split and baseline, the `Report.figures()` against which reports give skill."""
    frozen_baselines: dict[Name, Name] = {}
    """The models that `Benchmark.freeze` scored, each with hashes of the rules and predictions."""
    draft_hash: str = ""
    """The `plan_hash` at the time when datasets were cut from `files`."""
    cut_format: Literal[1, 2] = 1
    """The edition of the rules by which its datasets were cut. A pinned contract keeps its own."""

    def __post_init__(self) -> None:
        for key, names in (
            ("metrics", [metric.key for metric in self.metrics]),
            ("baselines", self.baseline_names),
            ("held_out", [*self.held_out, *SPLITS]),
        ):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{key}: {repeated[0]!r} is taken. Give each its own name.")
        if (
            self.task not in (*terms.TASKS, *plugins.built_in("tasks"))
            and self.task not in _tasks()
        ):
            raise ValueError(
                f"task: {self.task!r} is unknown. {suggest(self.task, _tasks())} If it is a "
                "plug-in, install its package."
            )
        for name in (name for metric in self.metrics for name in metric.variables):
            if self.outputs and name not in self.targets:
                raise ValueError(f"metrics: {name!r} is no output. {suggest(name, self.targets)}")
        if self.data is None and not (self.test and self.targets):
            raise ValueError(
                "there is nothing to score. Add 'outputs' and 'test', or start from a template "
                "with: spectrove contract new"
            )

    @classmethod
    @checks_arguments
    def from_yaml(cls, url: str | os.PathLike[str], storage_options: StorageOptions = None) -> Self:
        """Read a YAML or JSON file at any URL."""
        return cls.parse(read_document(url, storage_options), public_url(url))

    @classmethod
    def parse(cls, content: bytes | str, origin: str = "the contract") -> Self:
        """The contract in a YAML or JSON text."""
        return cls.from_dict(documents.parse(content, origin), origin)

    @classmethod
    def from_dict(cls, keys: Mapping[str, Any], origin: str = "the contract") -> Self:
        """The contract with these keys, which are those of its YAML file.

        A `Metric`, `Baseline` or `Splitter` object may stand in place of its name and settings.
        No plug-in is loaded, so a contract parses and hashes where one is missing. Checking or
        scoring it then names that plug-in. `origin` is what error messages call the keys.
        """
        if not isinstance(keys, Mapping):
            raise wrong_type("keys", keys, "a dict of a contract's keys")
        document = dict(keys)
        if str(document.get("format", FORMAT)) not in (f"{FORMAT}", f"{FORMAT}.0"):
            raise InputError(
                f"{origin} has format {document['format']}, and this release reads format "
                f"{FORMAT}. Upgrade spectrove."
            )
        if not re.match(_SEMANTIC_VERSION, version := str(document.get("version", "1.0.0"))):
            raise InputError(
                f"{origin}: version is {version:.80}. Give three numbers, as in 1.0.0."
            )
        for key in _NAMED_BY:
            if isinstance(listed := document.get(key), list | tuple):
                document[key] = [_spec_keys(key, item, origin) for item in listed]
        if isinstance(files := document.get("files"), Mapping):
            document["files"] = {
                role: os.fspath(url) if isinstance(url, os.PathLike) else url
                for role, url in files.items()
            }
        contract = documents.convert(document | _splitter_keys(document, origin), cls, origin)
        try:
            documents.content_hash([contract.metrics, contract.baselines, contract.splitter])
        except TypeError as error:
            raise InputError(
                f"{origin}: {error}. Settings may hold only numbers, text, lists and dicts."
            ) from error
        return contract

    def to_dict(self) -> dict[str, Any]:
        """The contract as JSON values, with defaults left out."""
        keys = documents.stated(self)
        for metric in keys["metrics"]:
            metric |= metric.pop("settings", {})
        if "plugin" in (splitter := keys.get("splitter", {})):
            splitter |= {"method": splitter.pop("plugin"), **splitter.pop("plugin_settings", {})}
        return {"format": FORMAT, **keys}

    @checks_arguments
    def to_yaml(self, url: str | os.PathLike[str] | None = None) -> str:
        """The contract as YAML, which is also written to `url` if that is given."""
        document = self.to_dict()
        for key, field in _NAMED_BY.items():
            if key != "breakdowns" and (listed := document.get(key)):  # As every release reads it.
                document[key] = [item[field] if len(item) == 1 else item for item in listed]
        text = documents.to_yaml(document)
        if url is not None:
            with open_file(url, "wb") as file:
                file.write(text.encode())
        return text

    def content_hash(self) -> str:
        """The contract's hash: the SHA-256 of its keys, without `files` and without defaults."""
        return self._hash_without({"format", "files"})

    def plan_hash(self) -> str:
        """The hash of the keys that a user writes, from which the others are derived."""
        return self._hash_without({"format", "files", *DERIVED})

    def _hash_without(self, keys: set[str]) -> str:
        hashed = {key: value for key, value in self.to_dict().items() if key not in keys}
        return documents.content_hash(hashed)

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return msgspec.structs.replace(self, **changes)

    def without_credentials(self) -> Self:
        """A copy whose `files` have no passwords or signatures, and so can be shown."""
        return self.replace(files={part: public_url(url) for part, url in self.files.items()})

    @property
    def is_draft(self) -> bool:
        """Whether its datasets are yet to be cut from its files, or were cut before an edit."""
        return self.data is not None and self.draft_hash != self.plan_hash()

    @property
    def is_pinned(self) -> bool:
        """Whether it holds the digest of every dataset, as it must to be registered."""
        return not self.is_draft and all(part.is_pinned for part in self.parts.values())

    @property
    def parts(self) -> dict[str, SplitDatasets]:
        """The datasets of each of its splits, held-out tracks included."""
        usual = {split: part for split in SPLITS if (part := getattr(self, split))}
        return usual | self.held_out

    @property
    def test_splits(self) -> list[str]:
        """The splits whose labels no model may see."""
        return ["test", *self.held_out]

    def with_parts(self, parts: Mapping[str, SplitDatasets]) -> Self:
        """A copy with these splits in place of its own."""
        usual = {split: part for split, part in parts.items() if split in SPLITS}
        others = {split: part for split, part in parts.items() if split not in SPLITS}
        return self.replace(**usual, held_out=self.held_out | others)

    def part(self, split: str) -> SplitDatasets:
        """The datasets of one split. Refuses an unknown split, and a draft."""
        if self.is_draft:
            raise InputError(
                f"{self.name} is a draft, or was edited after its datasets were cut. "
                "Run: spectrove contract check FILE"
            )
        if split not in self.parts:
            raise InputError(f"{self.name} has no split {split!r}. {suggest(split, self.parts)}")
        return self.parts[split]

    def main_track(self, split: str) -> str:
        """The track whose figures are the `scores` of a report on `split`."""
        return split if split in self.held_out or self.track == "test" else self.track

    def datasets(self, *splits: str) -> list[str]:
        """The names of the datasets of some splits, or of all."""
        parts = [self.part(split) for split in splits or self.parts]
        return list(dict.fromkeys(name for part in parts for name in part.datasets))

    @property
    def features(self) -> dict[str, Field]:
        """The variables that a model may read. A split may hold only some of them."""
        return _variables(self.inputs)

    @property
    def predicted(self) -> dict[str, Field]:
        """The variables of a submission."""
        return _variables(self.outputs)

    @property
    def targets(self) -> dict[str, Field]:
        """The predicted variables that are scored, which leaves out a representation's latent."""
        return _variables(carrier for carrier in self.outputs if carrier.kind != "latent")

    @property
    def by_record(self) -> bool:
        """Whether it scores records, matched by id. If not, it scores a field: a grid or points."""
        return self.data is None and any(carrier.kind == "records" for carrier in self.outputs)

    @property
    def related(self) -> list[str]:
        """The contracts whose model it shares, or by whose score it divides."""
        names = [self.submission.same_model_as, *(metric.against for metric in self.metrics)]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def baseline_names(self) -> list[str]:
        """Its mandatory baselines, and then the models that were frozen as baselines."""
        return [*(baseline.name for baseline in self.baselines), *self.frozen_baselines]

    @property
    def primary(self) -> MetricSpec:
        """The metric that ranks entries."""
        return self.metrics[0]

    def _repr_html_(self) -> str:
        title = f"<b>{escape(self.name)}</b> <code>{self.content_hash()[:12]}</code>"
        body = f"<pre>{escape(self.without_credentials().to_yaml())}</pre>"
        return f"<details open><summary>{title}</summary>{body}</details>"

    @classmethod
    def json_schema(cls) -> dict[str, Any]:
        """What editors and other languages can check a contract file against.

        It knows the metrics and tasks that are installed.
        """
        schema = msgspec.json.schema(cls)
        types = schema["$defs"]
        method = {"type": "string", "not": {"enum": list(plugins.built_in("splitters"))}}
        plugin = {"type": "object", "properties": {"method": method}, "required": ["method"]}
        types["PluginSettings"] = plugin
        types["BenchmarkContract"]["properties"]["task"] = {"enum": _tasks()}
        shared = types["MetricSpec"]["properties"]
        own: dict[str, Any] = {}
        shared["kind"] = {"enum": sorted(plugins.names("metrics"))}
        del shared["settings"]
        for kind in shared["kind"]["enum"]:
            for setting in msgspec.structs.fields(plugins.load("metrics", kind)):
                option = msgspec.json.schema(setting.type) | {"description": f"For {kind}."}
                types |= option.pop("$defs", {})
                own.setdefault(setting.name, {"anyOf": []})["anyOf"].append(option)
        types["MetricSpec"]["properties"] = own | shared
        for key, field in _NAMED_BY.items():
            listed = types["BenchmarkContract"]["properties"][key]
            word = types[listed["items"]["$ref"].rpartition("/")[2]]["properties"][field]
            listed["items"] = {"anyOf": [word, listed["items"]]}
        # Python's anchors are not among those of JSON Schema's patterns.
        text = json.dumps(schema).replace(r"\\A", "^").replace(r"\\Z", "$")
        return {"$schema": "https://json-schema.org/draft/2020-12/schema", **json.loads(text)}


def _spec_keys(group: str, item: Any, origin: str) -> Any:
    """A plug-in's name, mapping or object, as the keys of its spec."""
    if isinstance(item, str) and group in _NAMED_BY:
        item = {_NAMED_BY[group]: item}
    elif isinstance(item, Document) and hasattr(item, _PLUGIN_METHODS.get(group, "")):
        name, own = plugins.add(group, type(item)), documents.stated(item)
        item = {_NAMED_BY.get(group, "method"): name}
        item |= {"settings": own} if group == "baselines" else own
    is_metric = group == "metrics" and isinstance(item, Mapping)
    return terms.parse_metric(item, origin) if is_metric else item


def _splitter_keys(keys: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """The keys that a contract's `splitter` stands for. An object may bring correlation scales."""
    given = _spec_keys("splitters", keys.get("splitter"), origin)
    if not isinstance(given, Mapping) or not isinstance(method := given.get("method"), str):
        return {}
    own, scales = dict(given), {}
    for name in _SCALES & own.keys():
        if given is keys["splitter"]:
            raise InputError(f"{origin}: splitter.{name}: move this key to the top level.")
        scales[name] = own.pop(name)
        if keys.get(name, scales[name]) != scales[name]:
            raise InputError(f"{origin} and its splitter differ in {name}. Give it only once.")
    if method not in plugins.built_in("splitters"):
        shared = {key: own.pop(key) for key in own.keys() & {"method", "buffer", "buffer_km"}}
        own = shared | {"method": "plug-in", "plugin": method, "plugin_settings": own}
    return scales | {"splitter": own}


def _variables(carriers: Iterable[Carrier]) -> dict[str, Field]:
    return {name: field for carrier in carriers for name, field in carrier.variables.items()}


def _tasks() -> list[str]:
    return sorted({*terms.TASKS, *plugins.names("tasks")} - {"default"})
