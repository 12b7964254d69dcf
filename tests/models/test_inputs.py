"""What estimators receive: text, frames, codes that look like numbers, weights and folds of one row."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import evalreport
from tests.data.feeding import fed, holds, refusal

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"size": RANDOM.normal(size=60).round(3), "zip": RANDOM.choice(["10", "20", "30"], 60)})
TRUTH = ((ROWS["zip"] == "20") ^ (RANDOM.random(60) < 0.15)).astype(int).to_numpy()
TABLE = ROWS.assign(y=TRUTH).to_csv(index=False)
TRAINS = np.arange(60) % 3 > 0
PART = np.where(TRAINS, "train", "test")
SPLIT = {"target": "y", "split": {"column": "part"}}
LOGISTIC, TFIDF = "sklearn.linear_model.LogisticRegression", "sklearn.feature_extraction.text.TfidfVectorizer"
TEXTS = np.array([f"{'good' if y else 'bad'} film number {place}" for place, y in enumerate(TRUTH)])


def encoding(columns=("zip",), encoder=None):
    """The encoder ignores what it does not know, so a code read as a number would be lost without a word."""
    columns = list(columns) if isinstance(columns, tuple) else columns
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(make_column_transformer((encoder, columns), remainder="passthrough"), LogisticRegression())


WRAPPED = {
    "search": lambda: GridSearchCV(encoding(), {"logisticregression__C": [1, 10]}, cv=2),
    "calibrated": lambda: CalibratedClassifierCV(encoding(), cv=2),
    "frozen": lambda: CalibratedClassifierCV(FrozenEstimator(encoding().fit(ROWS, TRUTH))),
    "threshold": lambda: FixedThresholdClassifier(encoding(), threshold=0.3),
    "vote": lambda: VotingClassifier([("a", encoding()), ("b", encoding([1]))], voting="soft"),
    "position": lambda: encoding([-1]),
    "index": lambda: encoding(ROWS.columns[1:]),
    "mask": lambda: encoding([False, True]),
    "slice": lambda: encoding(slice(1, 2)),
    "selector": lambda: encoding(make_column_selector(dtype_exclude="number")),
    "imputed": lambda: encoding(
        encoder=make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    ),
    "passed on": lambda: make_pipeline(
        make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough"), encoding([1])
    ),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3, categorical_features=["zip"]),
}


@pytest.mark.parametrize(("name", "rows"), [*((name, ROWS) for name in WRAPPED), ("position", ROWS.to_numpy())])
def test_text_codes_that_look_like_numbers_reach_a_pipeline_as_text(tmp_path, name, rows):
    model = WRAPPED[name]().fit(rows, TRUTH)
    joblib.dump(model, tmp_path / "m.joblib")
    found = fed(tmp_path, TABLE, models={"m": {"load": "m.joblib", "trust": True}})
    assert np.allclose(found.scores(), model.predict_proba(rows)[:, 1])


def test_one_against_one_margins_inside_a_search_are_not_scores(tmp_path):
    truth = np.arange(60) % 3
    search = GridSearchCV(SVC(decision_function_shape="ovo"), {"C": [1]}, cv=2).fit(ROWS[["size"]], truth)
    joblib.dump(search, tmp_path / "m.joblib")
    found = fed(tmp_path, ROWS.assign(y=truth).to_csv(index=False), models={"m": {"load": "m.joblib", "trust": True}})
    assert (found.model().error, found.model().scores) == (None, "none")


def test_a_text_pipeline_is_fitted_beside_a_matrix_model_from_a_training_file(tmp_path):
    rows = ROWS[["size"]].assign(text=TEXTS, y=TRUTH)
    rows[TRAINS].to_csv(tmp_path / "train.csv", index=False)
    models = {"m": {"pipeline": [TFIDF, LOGISTIC], "input": {"column": "text"}}, "n": {"estimator": LOGISTIC}}
    keys = {"target": "y", "features": ["size"], "split": {"train": "train.csv"}}
    found = fed(tmp_path, rows[~TRAINS].to_csv(index=False), keys, models)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TEXTS[TRAINS], TRUTH[TRAINS])
    assert np.allclose(found.scores(), model.predict_proba(TEXTS[~TRAINS])[:, 1])
    assert (found.model("n").error, found.warnings) == (None, "")


def test_text_pipelines_for_amounts_and_for_clusters():
    rows = pd.DataFrame({"text": TEXTS, "y": TRUTH + ROWS["size"], "part": PART})
    entry = {"pipeline": [TFIDF, "sklearn.linear_model.Ridge"], "input": {"column": "text"}}
    config = {"datasets": {"d": SPLIT}, "models": {"m": entry}, "metrics": ["mae"], "uncertainty": False}
    model = make_pipeline(TfidfVectorizer(), Ridge()).fit(TEXTS[TRAINS], rows["y"][TRAINS])
    expected = np.abs(model.predict(TEXTS[~TRAINS]) - rows["y"][~TRAINS]).mean()
    assert evalreport.evaluate(config, {"d": rows}).metrics["value"][0] == pytest.approx(expected)
    entry["pipeline"][1] = {"estimator": "sklearn.cluster.KMeans", "params": {"n_clusters": 2}}
    results = evalreport.evaluate(config | {"datasets": {"d": {}}, "metrics": ["wcss"]}, {"d": rows[["text"]]})
    clusters = KMeans(2, random_state=0).fit(TfidfVectorizer().fit_transform(TEXTS))
    assert (results.metrics["value"][0], results.failures) == (pytest.approx(clusters.inertia_), ())


def test_inputs_that_cannot_be_given(tmp_path):
    entry = {"pipeline": [TFIDF, LOGISTIC]}
    assert "input: {column:" in refusal(tmp_path, TABLE, models={"m": entry})
    assert "no column 'txt'" in refusal(tmp_path, TABLE, models={"m": entry | {"input": {"column": "txt"}}})
    assert "is the target" in refusal(tmp_path, TABLE, models={"m": entry | {"input": {"column": "y"}}})


def test_a_frame_lets_a_pipeline_pick_columns_by_name(tmp_path):
    rows = ROWS.assign(zip="z" + ROWS["zip"])
    parts = [["text", {"estimator": "sklearn.preprocessing.OneHotEncoder"}, ["zip"]], ["rest", "passthrough", ["size"]]]
    steps = [{"estimator": "sklearn.compose.ColumnTransformer", "params": {"transformers": parts}}, LOGISTIC]
    table = rows.assign(y=TRUTH, part=PART).to_csv(index=False)
    found = fed(tmp_path, table, SPLIT, {"m": {"pipeline": steps, "input": "frame"}})
    assert np.allclose(found.scores(), encoding().fit(rows[TRAINS], TRUTH[TRAINS]).predict_proba(rows[~TRAINS])[:, 1])


@pytest.mark.parametrize("split", [{"column": "part"}, {"train": "train.csv"}])
def test_weights_reach_the_fit_only_when_asked(tmp_path, split):
    rows = ROWS[["size"]].assign(y=TRUTH, w=1 + 9 * TRUTH, part=PART)
    rows[TRAINS].to_csv(tmp_path / "train.csv", index=False)
    table = (rows if "column" in split else rows[~TRAINS]).to_csv(index=False)
    models = {"m": {"estimator": LOGISTIC, "fit_weight": True}, "plain": {"estimator": LOGISTIC}}
    found = fed(tmp_path, table, {"target": "y", "weight": "w", "features": ["size"], "split": split}, models)
    for name, weights in (("m", rows["w"][TRAINS]), ("plain", None)):
        model = LogisticRegression().fit(rows[["size"]][TRAINS], TRUTH[TRAINS], weights)
        assert np.allclose(found.scores(name), model.predict_proba(rows[["size"]][~TRAINS])[:, 1])


def test_weights_that_cannot_reach_the_fit(tmp_path):
    assert "needs a `weight`" in refusal(tmp_path, TABLE, models={"m": {"estimator": LOGISTIC, "fit_weight": True}})
    nearest = {"m": {"estimator": "sklearn.neighbors.KNeighborsClassifier", "fit_weight": True}}
    assert holds(refusal(tmp_path, TABLE, {"target": "y", "weight": "zip"}, nearest), "KNeighbors", "`fit_weight`")


def test_leaving_one_out_pools_the_scores():
    rows = pd.DataFrame({"x": (TRUTH + ROWS["size"])[:24], "y": TRUTH[:24]})
    config = {"datasets": {"d": {"target": "y", "split": {"folds": 24}}}, "models": {"m": {"estimator": LOGISTIC}}}
    results = evalreport.evaluate(config | {"metrics": ["roc_auc"]}, {"d": rows})
    scores = cross_val_predict(LogisticRegression(), rows[["x"]], rows["y"], cv=LeaveOneOut(), method="predict_proba")
    assert results.metrics["value"][0] == pytest.approx(roc_auc_score(rows["y"], scores[:, 1]))
    assert results.metrics["slice"].is_null().all()
    assert (results.failures, results.tasks[0].split) == ((), "24 folds that each leave one row out")


def test_leaving_one_group_out(tmp_path):
    table = ROWS.assign(y=TRUTH, g=np.arange(60) // 8).to_csv(index=False)
    found = fed(tmp_path, table, {"target": "y", "group": "g", "split": {"folds": 8}}, {"m": {"estimator": LOGISTIC}})
    assert len(set(zip(found.batch.fold, found.batch.position // 8, strict=True))) == 8
