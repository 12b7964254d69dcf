import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from evalreport.models.fitting import fitter
from tests.data.feeding import fed, holds, refusal

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "the size": RANDOM.normal(size=240).round(3),
        "shop": pd.Categorical(RANDOM.choice([30, 10, 20], 240).astype(np.int32)),
        "zip": pd.Categorical(RANDOM.choice(["100", "200", "300"], 240)),
        "count": RANDOM.integers(5, size=240),
    }
)
SIGNAL = 2.0 * (ROWS["shop"] == 20) - 2.0 * (ROWS["zip"] == "300") + ROWS["the size"]
TARGETS = {"two": (SIGNAL > 0).astype(int), "three": np.digitize(SIGNAL, [-1, 1]), "amounts": SIGNAL}
LATER = ((ROWS["shop"] != 10) & (ROWS["zip"] != "100")).to_numpy()  # without the first categories, codes would shift
QUICK = {
    "xgboost.XGB": {"n_estimators": 4, "n_jobs": 1},
    "lightgbm.LGBM": {"n_estimators": 4, "n_jobs": 1, "verbose": -1},
    "catboost.CatBoost": {"iterations": 4, "thread_count": 1},
}
FILES = [
    *(("xgboost.XGB", name) for name in ("m.json", "m.ubj", "m.joblib", "booster.joblib")),
    *(("lightgbm.LGBM", name) for name in ("m.txt", "windows.txt", "m.joblib", "booster.joblib")),
    *(("catboost.CatBoost", name) for name in ("m.cbm", "m.json", "m.joblib")),
]


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(fitter, "_in_parallel", lambda jobs, memory: map(fitter.run_job, jobs))


def made(library, target, **params):
    package, prefix = library.split(".")
    params |= {"silent": True, "allow_writing_files": False} if package == "catboost" else {}
    kind = getattr(globals()[package], prefix + ("Regressor" if target == "amounts" else "Classifier"))
    return kind(**QUICK[library] | params)


def trained(library, target):
    params = {"xgboost.XGB": {"enable_categorical": True}, "catboost.CatBoost": {"cat_features": ["shop", "zip"]}}
    return made(library, target, **params.get(library, {})).fit(ROWS, TARGETS[target])


def save(model, path):
    if path.suffix == ".joblib":
        bare = model.get_booster() if isinstance(model, xgboost.XGBModel) else getattr(model, "booster_", None)
        joblib.dump(bare if path.stem == "booster" else model, path)
    elif isinstance(model, lightgbm.LGBMModel):
        path.write_text(model.booster_.model_to_string(), newline="\r\n" if path.stem == "windows" else "\n")
    elif isinstance(model, catboost.CatBoost):
        model.save_model(path, path.suffix[1:], pool=catboost.Pool(ROWS, cat_features=["shop", "zip"]))
    else:
        model.save_model(path)
    return {"m": {"load": path.name, "trust": path.suffix == ".joblib"}}


def assert_predicts_like(found, model, rows, target):
    if target == "amounts":
        assert np.allclose(found.batch.predictions["m"].values, model.predict(rows), atol=1e-6)
    else:
        expected = model.predict_proba(rows)
        assert np.allclose(found.scores(), expected[:, 1] if target == "two" else expected, atol=1e-6)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("library", "name"), FILES)
def test_a_saved_booster_gets_its_categories_as_in_training(tmp_path, library, name, target):
    model = trained(library, target)
    table = ROWS.iloc[:, ::-1].assign(y=TARGETS[target])[LATER].to_csv(index=False)
    found = fed(tmp_path, table, models=save(model, tmp_path / name))
    assert found.model().error is None
    assert_predicts_like(found, model, ROWS[LATER], target)


@pytest.mark.parametrize(("library", "name"), [FILES[0], FILES[4], FILES[8]])
def test_a_booster_that_was_trained_on_a_matrix_goes_by_order(tmp_path, library, name):
    rows = ROWS.astype(float)
    model = made(library, "two").fit(rows.to_numpy(), TARGETS["two"])
    model.booster_.save_model(tmp_path / name) if name == "m.txt" else model.save_model(tmp_path / name)
    found = fed(tmp_path, rows.assign(y=TARGETS["two"]).to_csv(index=False), models={"m": {"load": name}})
    assert_predicts_like(found, model, rows.to_numpy(), "two")


@pytest.mark.parametrize(("library", "name"), [FILES[0], FILES[4], FILES[8]])
def test_new_and_missing_categories_and_codes_written_as_floats(tmp_path, library, name):
    model = trained(library, "two")
    rows = ROWS.assign(shop=[np.nan, 99.0, *ROWS["shop"][2:]], y=TARGETS["two"])
    found = fed(tmp_path, rows.to_csv(index=False), models=save(model, tmp_path / name))
    assert np.allclose(found.scores()[2:], model.predict_proba(ROWS)[2:, 1], atol=1e-6)


def test_lightgbm_with_ordered_categories(tmp_path):
    rows = ROWS.assign(shop=ROWS["shop"].cat.as_ordered())
    model = made("lightgbm.LGBM", "two").fit(rows, TARGETS["two"])
    table = rows.assign(y=TARGETS["two"])[LATER].to_csv(index=False)
    assert_predicts_like(fed(tmp_path, table, models=save(model, tmp_path / "m.txt")), model, rows[LATER], "two")


def test_a_boosters_numbers_are_not_taken_for_a_target_of_one_and_two(tmp_path):
    models = save(trained("xgboost.XGB", "two"), tmp_path / "m.json")
    table = ROWS.assign(y=TARGETS["two"] + 1).to_csv(index=False)
    assert holds(refusal(tmp_path, table, models=models), "from 0", "`classes`")


@pytest.mark.parametrize(("library", "name"), [FILES[0], FILES[4], FILES[8]])
def test_a_file_that_was_cut_short(tmp_path, library, name):
    models = save(trained(library, "two"), tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 3])
    assert "cannot be loaded" in refusal(tmp_path, ROWS.assign(y=TARGETS["two"]).to_csv(index=False), models=models)


def test_a_lightgbm_file_that_ends_between_two_trees(tmp_path):
    models = save(trained("lightgbm.LGBM", "two"), file := tmp_path / "m.txt")
    file.write_text(file.read_text().partition("Tree=2")[0])
    assert "before its last tree" in refusal(tmp_path, ROWS.assign(y=TARGETS["two"]).to_csv(index=False), models=models)


PART = np.where(np.arange(240) % 3, "train", "test")
SPLIT = {"target": "y", "split": {"column": "part"}}


@pytest.mark.parametrize("library", QUICK)
@pytest.mark.parametrize(("target", "names"), [("two", ["no", "yes"]), ("three", [1, 2, 5]), ("amounts", None)])
def test_a_fitted_booster_takes_any_labels_and_the_seed(tmp_path, monkeypatch, library, target, names):
    monkeypatch.chdir(tmp_path)
    rows, truth = ROWS.astype(float), np.asarray(TARGETS[target])
    sampling = {"rsm": 0.5} if "Cat" in library else {"colsample_bytree": 0.5}
    model = made(library, target, random_state=7, **sampling).fit(rows[PART == "train"], truth[PART == "train"])
    table = rows.assign(y=truth if names is None else np.take(names, truth), part=PART).to_csv(index=False)
    entry = {"estimator": f"{library.split('.')[0]}.{type(model).__name__}", "params": QUICK[library] | sampling}
    assert_predicts_like(fed(tmp_path, table, SPLIT, {"m": entry}, seed=7), model, rows[PART == "test"], target)
    assert not (tmp_path / "catboost_info").exists()


@pytest.mark.parametrize("library", QUICK)
def test_a_booster_fitted_on_a_frame_gets_text_as_categories(tmp_path, library):
    rows = pd.DataFrame({"size": ROWS["the size"], "kind": pd.Categorical("z" + ROWS["zip"].astype(str))})
    seed = {"random_seed": 3} if "Cat" in library else {"random_state": 3}
    params = {"xgboost.XGB": {"enable_categorical": True}, "catboost.CatBoost": {"cat_features": ["kind"]}}
    model = made(library, "two", **seed, **params.get(library, {}))
    model.fit(rows[PART == "train"], TARGETS["two"][PART == "train"])
    entry = {"estimator": f"{library}Classifier", "params": QUICK[library] | seed, "input": "frame"}
    found = fed(tmp_path, rows.assign(y=TARGETS["two"], part=PART).to_csv(index=False), SPLIT, {"m": entry})
    assert_predicts_like(found, model, rows[PART == "test"], "two")


@pytest.mark.parametrize(("names", "keys"), [(["no", "yes"], {}), (["1", "2"], {"positive": 2})])
def test_a_boosters_one_is_a_positive_class_that_also_sorts_last(tmp_path, names, keys):
    model = trained("xgboost.XGB", "two")
    table = ROWS.assign(y=np.array(names)[TARGETS["two"]]).to_csv(index=False)
    found = fed(tmp_path, table, {"target": "y", **keys}, save(model, tmp_path / "m.json"))
    assert found.labels() == np.array(names)[model.predict(ROWS)].tolist()
    assert f"1 means '{names[1]}'" in found.model().note and "only 0 and 1" not in found.warnings


@pytest.mark.parametrize("loss", ["Poisson", "Tweedie:variance_power=1.5"])
def test_a_saved_catboost_predicts_counts_and_not_their_logarithms(tmp_path, loss):
    rows = ROWS[["the size"]]
    model = catboost.CatBoostRegressor(loss_function=loss, allow_writing_files=False, **QUICK["catboost.CatBoost"])
    models = save(model.fit(rows, ROWS["count"], verbose=False), tmp_path / "m.cbm")
    found = fed(tmp_path, rows.assign(y=ROWS["count"]).to_csv(index=False), models=models)
    assert np.allclose(found.batch.predictions["m"].values, model.predict(rows))
