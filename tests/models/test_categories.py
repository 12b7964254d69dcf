"""A saved model gives what its own library gives on the same file, read by pandas."""

import io

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction import FeatureHasher
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder, StandardScaler

from tests.data.feeding import CRAMPED, fed, holds, refusal

RANDOM = np.random.default_rng(0)
ROWS = 400
VALUES = {
    "padded": [" Private", " State", " Self"],
    "untidy": ["a", "a ", "  b", "b"],
    "flag": [True, False],
    "gappy_flag": [True, False, None],
    "code": [30, 10, 20],
    "gappy_code": [1.0, 2.0, None, 3.0],
    "pair": [1.0, 2.0],
    "region": ["EU", "NA", "None", "Asia"],
}
CODES = {name: RANDOM.integers(len(values), size=ROWS) for name, values in VALUES.items()}
TRUTH = (sum(2.0 * (codes == 0) - (codes == 1) for codes in CODES.values()) > 2.5).astype(int)
FRAME = pd.DataFrame({name: [VALUES[name][code] for code in codes] for name, codes in CODES.items()})
FORMATS = {
    "csv": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
    "gaps.csv": (lambda frame, path: path.write_text(frame.to_csv(index=False).replace("\n", "\n\n", 3)), pd.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        lambda path: pd.read_json(path, lines=True),
    ),
}


def as_text(rows):
    return rows.map(str)


def as_categories(rows):
    """XGBoost takes neither booleans nor floats for categories."""
    return (
        rows.astype({"flag": int, "pair": int}).assign(**as_text(rows[["gappy_flag", "gappy_code"]])).astype("category")
    )


def one_hot(*before):
    return make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"), LogisticRegression())


def cat():
    options = {"silent": True, "allow_writing_files": False, "thread_count": 1}
    return catboost.CatBoostClassifier(20, depth=4, cat_features=list(VALUES), **options)


def light():
    return lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1, min_child_samples=5, min_data_per_group=5)


LIBRARIES = {
    "encoder": (one_hot, lambda rows: rows),
    "encoder of text": (one_hot, as_text),
    "histogram": (lambda: HistGradientBoostingClassifier(max_iter=5), lambda rows: rows.astype("category")),
    "xgboost": (lambda: xgboost.XGBClassifier(n_estimators=10, n_jobs=1, enable_categorical=True), as_categories),
    "lightgbm": (light, lambda rows: rows.astype("category")),
    "lightgbm of text": (light, lambda rows: as_text(rows).astype("category")),
    "catboost": (cat, lambda rows: as_text(rows).assign(flag=rows["flag"], code=rows["code"])),
    "catboost of text": (cat, as_text),
    "catboost one-hot": (lambda: cat().set_params(one_hot_max_size=10), as_text),
    "onnx": (
        lambda: make_pipeline(
            make_column_transformer((OneHotEncoder(handle_unknown="ignore"), list(VALUES))), LogisticRegression()
        ),
        as_text,
    ),
}


def saved(folder, model, **keys):
    joblib.dump(model, folder / "m.joblib")
    return {"m": {"load": "m.joblib", "trust": True, **keys}}


def exported(folder, model, rows):
    (folder / "m.onnx").write_bytes(to_onnx(model, rows[:1], options={"zipmap": False}).SerializeToString())
    return {"m": {"load": "m.onnx"}}


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("library", LIBRARIES)
def test_every_type_of_column(tmp_path, library, ending):
    (write, read), (make, prepare) = FORMATS[ending], LIBRARIES[library]
    write(FRAME.assign(y=TRUTH), path := tmp_path / f"d.{ending}")
    rows = prepare(read(path).drop(columns="y"))
    model = make().fit(rows, TRUTH)
    models = exported(tmp_path, model, rows) if library == "onnx" else saved(tmp_path, model)
    found = fed(tmp_path, path.name, models=models)
    assert found.model().error is None
    assert np.allclose(found.scores(), model.predict_proba(rows)[:, 1], atol=1e-5)


def hashed(rows):
    return [[f"{name}={cell}" for name, cell in row.items()] for row in rows.to_dict("records")]


@pytest.mark.parametrize("resources", [{}, {"resources": CRAMPED}])
def test_a_pipeline_that_lists_no_categories_gets_what_pandas_reads(tmp_path, resources):
    table = FRAME[["padded", "untidy", "region", "gappy_flag"]].assign(y=TRUTH).to_csv(index=False)
    rows = pd.read_csv(io.StringIO(table)).drop(columns="y")
    model = make_pipeline(FunctionTransformer(hashed), FeatureHasher(64, input_type="string"), LogisticRegression())
    model.fit(rows, TRUTH)
    expected = model.predict_proba(rows)[(rows["padded"] != " Self").to_numpy(), 1]
    dataset = {"target": "y", "filter": "padded != 'Self'"}
    assert np.allclose(fed(tmp_path, table, dataset, saved(tmp_path, model), **resources).scores(), expected)


@pytest.mark.parametrize("library", ["encoder", "lightgbm", "catboost", "onnx"])
def test_spaces_that_only_the_file_or_only_the_model_has(tmp_path, library):
    make, prepare = LIBRARIES[library]
    rows = prepare(FRAME)
    model = make().fit(rows, TRUTH)
    models = exported(tmp_path, model, rows) if library == "onnx" else saved(tmp_path, model)
    other = FRAME.assign(padded=FRAME["padded"].str.strip(), region=FRAME["region"] + "  ", y=TRUTH)
    assert np.allclose(fed(tmp_path, other, models=models).scores(), model.predict_proba(rows)[:, 1], atol=1e-5)


@pytest.mark.parametrize("column", ["padded", "code", "pair"])
@pytest.mark.parametrize("library", ["encoder", "xgboost", "lightgbm", "catboost", "onnx"])
def test_mostly_unseen_categories_are_refused(tmp_path, library, column):
    make, prepare = LIBRARIES[library]
    model = make().fit(rows := prepare(FRAME), TRUTH)
    models = exported(tmp_path, model, rows) if library == "onnx" else saved(tmp_path, model)
    new = FRAME[column].str.upper() if column == "padded" else FRAME[column] + 100
    mostly = FRAME.assign(y=TRUTH, **{column: new.where(np.arange(ROWS) >= 80 * (column != "pair"), FRAME[column])})
    assert holds(refusal(tmp_path, mostly, models=models), "of 400 rows", f"'{column}'", "`unseen_categories: allow`")
    assert fed(tmp_path, mostly, models={"m": models["m"] | {"unseen_categories": "allow"}}).model().error is None
    some = FRAME.assign(y=TRUTH, **{column: new.where(np.arange(ROWS) < 80, FRAME[column])})
    assert fed(tmp_path, some, models=models).model().error is None


def test_catboost_with_a_text_feature(tmp_path):
    rows = FRAME[["padded", "flag"]].assign(note=[f"w{code} x{row % 7}" for row, code in enumerate(CODES["code"])])
    model = cat().set_params(cat_features=["padded", "flag"], text_features=["note"]).fit(rows, TRUTH)
    found = fed(tmp_path, rows.assign(y=TRUTH).to_csv(index=False), models=saved(tmp_path, model))
    assert np.allclose(found.scores(), model.predict_proba(rows)[:, 1])


def test_dates_as_categories(tmp_path):
    rows = pd.DataFrame({"day": pd.to_datetime(CODES["code"], unit="D")})
    model = one_hot().fit(rows, TRUTH)
    found = fed(tmp_path, rows.assign(y=TRUTH), models=saved(tmp_path, model))
    assert np.allclose(found.scores(), model.predict_proba(rows)[:, 1])


def lowered(rows):
    return rows.map(str.lower)


def test_categories_that_an_earlier_step_makes_are_not_looked_for_in_the_file(tmp_path):
    rows = FRAME[["padded"]].assign(size=RANDOM.normal(size=ROWS).round(3))
    steps = (FunctionTransformer(lowered), ["padded"]), (KBinsDiscretizer(encode="ordinal"), ["size"])
    model = one_hot(make_column_transformer(*steps)).fit(rows, TRUTH)
    found = fed(tmp_path, rows.assign(y=TRUTH).to_csv(index=False), models=saved(tmp_path, model))
    assert np.allclose(found.scores(), model.predict_proba(rows)[:, 1])


@pytest.mark.parametrize("levels", [["low", "mid", "high", "top"], [1, 2, 3, 4]])
def test_lightgbm_with_an_ordered_category_whose_top_level_had_no_row(tmp_path, levels):
    grade = pd.Categorical.from_codes(CODES["code"], levels, ordered=True)
    rows = pd.DataFrame({"children": CODES["untidy"], "grade": grade, "rooms": CODES["region"]})
    model = light().fit(rows, TRUTH)
    found = fed(tmp_path, rows.assign(y=TRUTH).to_csv(index=False), models=saved(tmp_path, model))
    assert np.allclose(found.scores(), model.predict_proba(rows)[:, 1])


NUMBERS = pd.DataFrame(RANDOM.normal(size=(ROWS, 2)).round(3), columns=["a", "b"]).astype(np.float32)
NOISY = (NUMBERS["a"] + RANDOM.normal(size=ROWS) > 0).astype(int)


@pytest.mark.parametrize("objective", ["binary:logistic", "binary:logitraw", "multi:softprob"])
def test_a_native_xgboost_keeps_the_trees_after_the_best(tmp_path, objective):
    train, test = xgboost.DMatrix(NUMBERS[:200], NOISY[:200]), xgboost.DMatrix(NUMBERS[200:], NOISY[200:])
    params = {"objective": objective, "nthread": 1} | ({"num_class": 2} if "multi" in objective else {})
    booster = xgboost.train(params, train, 50, evals=[(test, "t")], early_stopping_rounds=5, verbose_eval=False)
    assert booster.best_iteration + 1 < booster.num_boosted_rounds()
    booster.save_model(tmp_path / "m.json")
    given = booster.predict(xgboost.DMatrix(NUMBERS))
    expected = given[:, 1] if given.ndim == 2 else expit(given) if "raw" in objective else given
    found = fed(tmp_path, NUMBERS.assign(y=NOISY), models={"m": {"load": "m.json"}})
    assert np.allclose(found.scores(), expected, atol=1e-6)
    assert found.labels() == [str(int(chance > 0.5)) for chance in expected]


def test_xgboosts_own_wrapper_stops_at_the_best_tree(tmp_path):
    model = xgboost.XGBClassifier(early_stopping_rounds=5, n_jobs=1)
    model.fit(NUMBERS[:200], NOISY[:200], eval_set=[(NUMBERS[200:], NOISY[200:])], verbose=False)
    model.save_model(tmp_path / "m.json")
    found = fed(tmp_path, NUMBERS.assign(y=NOISY), models={"m": {"load": "m.json"}})
    assert np.allclose(found.scores(), model.predict_proba(NUMBERS)[:, 1], atol=1e-6)


@pytest.mark.parametrize("named", [True, False])
def test_an_onnx_imputer_fills_only_its_own_columns(tmp_path, named):
    rows = NUMBERS if named else NUMBERS.to_numpy()
    steps = (make_pipeline(StandardScaler(), SimpleImputer()), [0]), (StandardScaler(), [1])
    model = make_pipeline(make_column_transformer(*steps), LogisticRegression()).fit(rows, NOISY)
    models, gap = exported(tmp_path, model, rows), np.arange(ROWS) == 3
    filled = NUMBERS.assign(a=NUMBERS["a"].mask(gap))
    expected = model.predict_proba(filled if named else filled.to_numpy())[:, 1]
    assert np.allclose(fed(tmp_path, filled.assign(y=NOISY), models=models).scores(), expected, atol=1e-5)
    assert holds(refusal(tmp_path, filled.assign(b=NUMBERS["b"].mask(gap), y=NOISY), models=models), "'b'", "missing")
