"""Classes and spectra through the scorer, against scikit-learn."""

import numpy as np
import pytest
import xarray as xr
from scored_samples import records, store
from sklearn import metrics as theirs
from sklearn.metrics.pairwise import paired_cosine_distances

import spectrove
from spectrove.contracts import pins
from spectrove.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
COUNT = 200
LABELS = {"text": ["oak", "épicéa", "NA", "01", "red, aged"], "numbers": [7, -1, 0, 20, 3]}


class Case:
    def __init__(self, root, classes):
        rng = np.random.default_rng(0)
        true, other = rng.choice(classes[:4], COUNT), rng.choice(classes, COUNT)
        self.root, self.classes = root, classes
        self.truth = records(
            COUNT,
            wood=("record", true),
            y=(("record", "band"), rng.normal(np.arange(300), 2, (COUNT, 300))),
            w=("record", rng.uniform(size=COUNT)),
            day=("record", np.arange(COUNT) % 2),
        )
        self.guess = self.truth[["wood", "y"]].copy(deep=True)
        self.guess["wood"] = "record", np.where(rng.random(COUNT) < 0.6, true, other)
        self.guess["y"] += rng.normal(size=(COUNT, 300))
        store(root, "own-test", self.truth, ["x"])

    def contract(self, metrics=("macro-f1", "accuracy"), wood=(), spectra=False, **keys):
        variables = {"wood": {"dims": ["record"], "classes": self.classes} | dict(wood)}
        variables |= {"y": {"dims": ["record", "band"]}} if spectra else {}
        return {
            "name": "own",
            "version": "1.0.0",
            "task": "regression",
            "metrics": metrics,
            "outputs": [{"kind": "records", "variables": variables}],
            "test": {"dataset": "own-test"},
            "weights": "w",
            "breakdowns": [{"variable": "day"}],
        } | keys

    def score(self, predictions, **keys):
        return spectrove.score(self.contract(**keys), predictions, root=self.root)


@pytest.fixture(scope="module", params=LABELS)
def case(request, tmp_path_factory):
    return Case(tmp_path_factory.mktemp("root"), LABELS[request.param])


def expected_scores(truth, guess):
    weights = {"sample_weight": truth.w.values}
    angles = np.arccos(1 - paired_cosine_distances(truth.y, guess.y))
    return {
        "macro_f1": theirs.f1_score(
            truth.wood.values, guess.wood.values, average="macro", **weights
        ),
        "accuracy": theirs.accuracy_score(truth.wood.values, guess.wood.values, **weights),
        "r2": theirs.r2_score(truth.y.values, guess.y.values, **weights),
        "spectral_angle": np.average(angles, weights=truth.w),
    }


def test_each_metric_scores_the_outputs_that_suit_it(case, tmp_path):
    keys = {"metrics": ["macro-f1", "accuracy", "r2", "spectral-angle"], "spectra": True}
    report = case.score(case.guess, **keys)
    for figures, rows in [
        (report.tracks["test"], np.s_[:]),
        (report.breakdowns["day"]["1"], np.s_[1::2]),
    ]:
        expected = expected_scores(case.truth.isel(record=rows), case.guess.isel(record=rows))
        assert figures.scores == pytest.approx(expected, rel=1e-10)
    for name in ("p.parquet", "p.nc"):
        spectrove.export_predictions(case.contract(**keys), case.guess, tmp_path / name, case.root)
        assert case.score(tmp_path / name, **keys) == report


def test_intervals_are_those_of_a_plain_bootstrap(tmp_path):
    case, rng = Case(tmp_path, LABELS["numbers"]), np.random.default_rng(1)
    report = case.score(case.guess, metrics=["macro-f1", "r2"], spectra=True)
    draws = [
        expected_scores(case.truth.isel(record=rows), case.guess.isel(record=rows))
        for rows in rng.integers(COUNT, size=(150, COUNT))
    ]
    for key, interval in report.intervals.items():
        values = [draw[key] for draw in draws]
        assert interval == pytest.approx(
            np.quantile(values, [0.025, 0.975]), abs=0.6 * np.std(values)
        )


def test_labels_in_any_format(case, tmp_path):
    report, guess = case.score(case.guess.wood), case.guess.wood.swap_dims(record="record_id")
    series = guess.to_series().sample(frac=1, random_state=0)
    series.to_csv(tmp_path / "own.csv", sep=";", encoding="utf-16")
    guess.to_netcdf(tmp_path / "own.nc", engine="scipy")
    padded = series.map(" {} ".format) if isinstance(case.classes[0], str) else series.astype(float)
    sources = [series, series.astype("category"), padded, padded.to_xarray()]
    sources += [tmp_path / "own.csv", tmp_path / "own.nc"]
    for extension in (".csv", ".parquet", ".nc", ".zarr"):
        sources.append(tmp_path / f"p{extension}")
        spectrove.export_predictions(case.contract(), series, sources[-1], case.root)
    for source in sources:
        assert case.score(source) == report


@pytest.mark.parametrize("extension", [".csv", ".parquet", ".nc", ".zarr"])
def test_a_template_that_is_left_empty_is_refused(case, tmp_path, extension):
    spectrove.Benchmark(case.contract(), case.root).write_template(tmp_path / f"t{extension}")
    with pytest.raises(InputError, match=r"has '(nan)?', which is no class"):
        case.score(tmp_path / f"t{extension}")


def test_an_unknown_class_is_refused_by_name(case):
    wrong, message = ("Oak", "'Oak'.*'oak'") if "oak" in case.classes else (0.5, "'0.5'.* -1, 0")
    guess = xr.where(case.truth.x == 9, wrong, case.guess.wood).rename("wood")
    for source in (guess, guess.to_dataframe()):
        with pytest.raises(InputError, match=message):
            case.score(source)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metrics": ["mae"]}, "mae has no meaning for the classes of wood"),
        ({"wood": {"classes": []}}, "scores classes, and wood has none"),
        ({"wood": {"classes": ["oak", 1]}}, "all whole numbers, or all text"),
        ({"wood": {"classes": ["oak", "oak "]}}, "2 or more different"),
        ({"wood": {"classes": [1, 2]}}, "holds wood as text"),
        ({"wood": {"classes": []}, "metrics": ["mae"]}, "holds wood as text"),
        ({"wood": {"classes": []}, "metrics": ["spectral-angle"]}, "needs a spectrum"),
        ({"wood": {"classes": ["oak", "elm"]}}, "The truth of wood in own-test has"),
        ({"variant": "probabilistic"}, "in a deterministic contract"),
    ],
)
def test_a_contract_that_does_not_suit_its_classes_is_refused(tmp_path, keys, message):
    case = Case(tmp_path, LABELS["text"])
    with pytest.raises(InputError, match=message):
        case.score(xr.full_like(case.guess.wood, "oak"), **keys)


def test_r2_refuses_more_values_than_it_can_keep(case, monkeypatch):
    monkeypatch.setattr(pins, "_MAX_R2_VALUES", 1000)
    with pytest.raises(InputError, match="has 60,000, over the limit of 1,000"):
        case.score(case.guess, metrics=["r2"], spectra=True)
