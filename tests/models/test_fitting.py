from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from sklearn.svm import SVC

from evalreport import PredictableTSNE
from evalreport.data.columns.sources import ExtraReads
from tests.data.feeding import ROOMY, Elsewhere, csv, fed, holds, refusal

IRIS = {"builtin": "iris"}
LOGISTIC = "sklearn.linear_model.LogisticRegression"
NEAREST = {"estimator": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 1}}


def estimator(path, **params):
    return {"m": {"estimator": path, "params": params}}


def by_hand(model, rows, truth, **options):
    """The model fitted on the default split, and the test rows in the file's order."""
    train, test = train_test_split(np.arange(len(rows)), random_state=0, **options)
    return model.fit(rows[train], truth[train]), rows[np.sort(test)]


def test_a_fit_is_what_scikit_learn_gives(tmp_path):
    keys = {"builtin": "breast_cancer", "split": {"stratify": True}}
    found = fed(tmp_path, None, keys, estimator("sklearn.ensemble.RandomForestClassifier", n_estimators=5))
    rows, truth = load_breast_cancer(return_X_y=True)
    model, test = by_hand(RandomForestClassifier(5, random_state=0), rows, truth, stratify=truth)
    assert (found.task.classes, found.positive) == (("malignant", "benign"), None)
    assert np.array_equal(found.scores(), model.predict_proba(test))
    assert np.array_equal(found.batch.predictions["m"].labels, model.predict(test))


def test_an_estimator_from_another_library(tmp_path):
    params = {"n_estimators": 5, "verbose": -1, "n_jobs": 1}
    found = fed(tmp_path, None, IRIS, estimator("lightgbm.LGBMClassifier", **params))
    model, test = by_hand(LGBMClassifier(**params, random_state=0), *load_iris(return_X_y=True))
    assert np.allclose(found.scores(), model.predict_proba(test))


def test_against_the_rest_is_fitted_on_one_and_zero(tmp_path):
    keys = {"builtin": "digits", "positive": 9}
    found = fed(tmp_path, None, keys, estimator("sklearn.svm.SVC"), ExtraReads(features=True))
    rows, truth = load_digits(return_X_y=True)
    model, test = by_hand(SVC(), rows, truth == 9)
    assert (found.model().scores, found.task.image_shape) == ("margins", (8, 8))
    assert np.allclose(found.scores(), model.decision_function(test))
    assert np.array_equal(found.batch.features, test)


@pytest.mark.parametrize("path", [LOGISTIC, "sklearn.svm.SVC"])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_the_score_is_for_the_positive_class_whichever_sorts_first(tmp_path, path, positive):
    rows = csv(y=["bad", "good"] * 20, x=[0, 5] * 20)
    found = fed(tmp_path, rows, {"target": "y", "positive": positive}, estimator(path))
    is_positive = np.array(found.truth) == positive
    assert found.scores()[is_positive].min() > found.scores()[~is_positive].max()


def test_a_threshold_replaces_predict(tmp_path):
    models = {"m": {"estimator": LOGISTIC, "threshold": 0.2}}
    found = fed(tmp_path, None, IRIS | {"positive": "versicolor"}, models)
    assert np.array_equal(found.batch.predictions["m"].labels, found.scores() >= 0.2)
    assert ((found.scores() >= 0.2) & (found.scores() < 0.5)).any()
    assert "`positive`" in refusal(tmp_path, None, IRIS, models)


def test_folds_pool_their_held_out_predictions(tmp_path):
    found = fed(tmp_path, None, IRIS | {"split": {"folds": 3}}, estimator(LOGISTIC, max_iter=500))
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    rows, truth = load_iris(return_X_y=True)
    expected = cross_val_predict(LogisticRegression(max_iter=500), rows, truth, cv=folds, method="predict_proba")
    assert np.allclose(found.scores(), expected[found.batch.position])


def test_a_class_that_a_training_fold_lacked_has_probability_zero(tmp_path):
    rows = csv(y="a" + "bc" * 6, x=[5] + [0, 9] * 6)
    found = fed(tmp_path, rows, "{target: y, split: {folds: 3}}", estimator(LOGISTIC))
    assert found.scores()[found.truth.index("a"), 0] == 0
    assert np.allclose(found.scores().sum(axis=1), 1)
    assert "rarest class" in found.warnings


def test_categories_come_from_the_training_rows_only(tmp_path):
    rows = csv(y="abab", t=["u", "v", "u", "new"], part=["train", "train", "test", "test"])
    found = fed(tmp_path, rows, "{target: y, split: {column: part}}", estimator("sklearn.naive_bayes.BernoulliNB"))
    assert np.allclose(found.scores(), [[0.8, 0.2], [0.5, 0.5]])
    models = {"m": {"pipeline": ["sklearn.preprocessing.FunctionTransformer", NEAREST]}}
    projection = fed(tmp_path, rows, "{target: y, split: {column: part}}", models).batch.predictions["m"].projection
    assert projection.tolist() == [[1, 0], [0, 0]]


@pytest.mark.parametrize("label", ["virginica", 2])
def test_params_may_name_classes(tmp_path, label):
    constant = estimator("sklearn.dummy.DummyClassifier", strategy="constant", constant=label)
    assert set(fed(tmp_path, None, IRIS, constant).labels()) == {"virginica"}
    weighted = estimator("sklearn.linear_model.RidgeClassifier", class_weight={label: 1e6}, alpha=1e12)
    assert set(fed(tmp_path, None, IRIS, weighted).labels()) == {"virginica"}


def test_missing_features_go_to_those_that_take_them(tmp_path):
    rows = csv(y="ab" * 10, x=["", *[9, 0] * 9, 9])
    assert holds(refusal(tmp_path, rows, models=estimator(LOGISTIC)), "line 2", "'x'", "SimpleImputer")
    assert fed(tmp_path, rows, "{target: y, missing: drop}", estimator(LOGISTIC)).task.dropped == 1
    imputed = {"m": {"pipeline": ["sklearn.impute.SimpleImputer", LOGISTIC]}}
    for models in (imputed, estimator("sklearn.tree.DecisionTreeClassifier")):
        assert fed(tmp_path, rows, models=models).model().error is None


def test_sweeps_name_their_models_and_find_their_step(tmp_path):
    models = {"m": {"pipeline": ["sklearn.decomposition.PCA", NEAREST], "sweep": {"n_components": [2, 3], "p": [1]}}}
    found = fed(tmp_path, None, IRIS, models)
    assert [model.name for model in found.task.models] == ["m[n_components=2, p=1]", "m[n_components=3, p=1]"]
    assert (found.task.models[0].family, found.task.models[0].swept) == ("m", {"n_components": 2, "p": 1})
    assert [each.projection is not None for each in found.batch.predictions.values()] == [True, False]


def test_an_estimator_inside_params(tmp_path):
    models = estimator("sklearn.calibration.CalibratedClassifierCV", estimator={"estimator": "sklearn.svm.SVC"})
    assert fed(tmp_path, None, IRIS, models).model().scores == "probabilities"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"estimator": "builtins.print"}, ["builtins.print", "`fit`"]),
        ({"estimator": "builtins.dict"}, ["not an estimator"]),
        ({"estimator": "nowhere.Model"}, ["cannot import", "`plugins`"]),
        ({"estimator": "sklearn.svm.SVC", "params": {"gama": 1}}, ["Did you mean 'gamma'"]),
        ({"estimator": "sklearn.svm.SVC", "sweep": {"gama": [1]}}, ["Did you mean 'gamma'"]),
        ({"estimator": "sklearn.ensemble.IsolationForest"}, ["not a classifier"]),
        (
            {
                "estimator": "sklearn.calibration.CalibratedClassifierCV",
                "params": {"estimator": {"estimator": "os.getcwd"}},
            },
            ["not an estimator"],
        ),
        ({"pipeline": ["sklearn.manifold.TSNE", NEAREST]}, ["PredictableTSNE"]),
        (
            {"pipeline": ["sklearn.manifold.Isomap", NEAREST], "sweep": {"n_neighbors": [3]}},
            ["isomap__n_neighbors"],
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused(tmp_path, model, words):
    assert holds(refusal(tmp_path, None, IRIS, {"m": model}), "c.yaml:", *words)


def test_one_model_fails_and_the_others_go_on(tmp_path):
    models = {"bad": {"estimator": "sklearn.svm.SVC", "params": {"C": -1}}, **estimator(LOGISTIC, max_iter=1)}
    found = fed(tmp_path, None, IRIS, models)
    assert "'C' parameter" in found.model("bad").error
    assert list(found.batch.predictions) == ["m"]
    assert holds(found.warnings, "model 'm'", "ConvergenceWarning")


def test_an_error_quotes_no_row_when_examples_are_off(tmp_path):
    frame = pl.DataFrame({"y": list("ab") * 10, "x": [-4711.0, 3.0] * 10})
    models = estimator("sklearn.naive_bayes.MultinomialNB")
    assert "Negative values" in fed(tmp_path, frame, models=models).model().error
    assert "withheld" in fed(tmp_path, frame, models=models, report={"examples": False}).model().error


def test_fits_go_to_the_workers(tmp_path):
    workers, arguments = Elsewhere(), (tmp_path, None, IRIS | {"split": {"folds": 3}}, {"m": NEAREST})
    assert fed(*arguments, resources=replace(ROOMY, workers=workers)).labels() == fed(*arguments).labels()
    assert workers.jobs == 3


def test_predictable_tsne_places_a_new_row_among_its_neighbours():
    rows = load_iris().data[::5]
    model = PredictableTSNE(max_iter=250, random_state=0).fit(rows)
    new = rows[0] + 0.01
    distances = np.linalg.norm(rows - new, axis=1)
    nearest = np.argsort(distances)[:3]
    assert np.allclose(model.transform([new]), np.average(model.embedding_[nearest], 0, 1 / distances[nearest]))
    assert np.allclose(model.transform(rows), model.embedding_)


class WithLambda(DummyClassifier):
    def __init__(self):
        super().__init__()
        self.clean = lambda rows: rows


def test_an_estimator_may_hold_a_lambda(tmp_path):
    assert len(set(fed(tmp_path, None, IRIS, estimator(f"{__name__}.WithLambda")).labels())) == 1


@pytest.mark.parametrize("truth", [[1] + [0] * 11, [0] * 11 + [1], [1] * 11 + [0]])
def test_a_fold_whose_training_rows_have_one_class(tmp_path, truth):
    rows = csv(y=truth, x=range(12))
    keys = {"target": "y", "split": {"folds": 3}}
    assert fed(tmp_path, rows, keys, estimator("sklearn.dummy.DummyClassifier")).scores().shape == (12,)
