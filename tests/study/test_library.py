"""The study in memory: frames in, and the same results as a stored study gives."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import premia
from premia import Panel, PremiaError, Study
from premia_schemas.errors import InputError, LeakError, SettingsError
from premia_schemas.result_tables import TABLES
from premia_study.explanations import EXPLANATIONS
from tests.markets import SMALL_BUDGETS, make_frame

COLUMNS = {"stock": "firm", "date": "period", "ret": "gain", "market_cap": "worth"}
DATING = {"known_at": "month_end", "return_month": "next"}
SPLIT = {"first_test_year": 2014, "validation_years": 1, "progress": False}
MODELS = ["pls", "lasso", "rf", "xgb", "nn1", "stack", "vote"]
SETTINGS = {"model": SMALL_BUDGETS, "clusters": {"maps": ["pca"], "max_k": 3}, "explain": {"shap_rows": 60}}


FRAME = make_frame()


@pytest.fixture(scope="module")
def panel():
    return Panel.from_frame(FRAME, **COLUMNS, **DATING)


@pytest.fixture(scope="module")
def result(panel):
    return premia.walk_forward(panel, MODELS, **SPLIT, **SETTINGS)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    entry = {"frame": FRAME, "role": "characteristics", "columns": COLUMNS, "return_kind": "total", **DATING}
    study = Study.init(tmp_path_factory.mktemp("stored"), [entry], models=MODELS, **SPLIT, **SETTINGS)
    study.run(progress=False)
    return study


@pytest.mark.parametrize("name", TABLES)
def test_every_table_equals_a_stored_studys_to_the_bit_or_is_absent_from_both(result, stored, name):
    try:
        expected = stored.table(name)
    except PremiaError as error:
        with pytest.raises(PremiaError, match=str(error)[:30]):
            result.table(name)
        return
    of_the_folder = ["input", "hash", "source", "fingerprint", "fitted_at", "seconds"]
    ours, theirs = (table.drop(of_the_folder, strict=False) for table in (result.table(name), expected))
    assert_frame_equal(ours, theirs, check_exact=True)


def test_polars_lazy_and_indexed_frames_give_the_same_panel(panel):
    for frame in (pl.from_pandas(FRAME), pl.from_pandas(FRAME).lazy(), FRAME.set_index(["period", "firm"])):
        assert Panel.from_frame(frame, **COLUMNS, **DATING).table("panel").equals(panel.table("panel"))
    assert panel.table("accounting")["rows"].sum() == len(FRAME) and "mvel1" in panel.features


def test_it_needs_no_folder_and_imports_no_dagster(tmp_path):
    FRAME.to_parquet(tmp_path / "frame.parquet")
    script = f"""
import sys, pandas, premia
panel = premia.Panel.from_frame(pandas.read_parquet("frame.parquet"), **{COLUMNS}, **{DATING})
result = premia.walk_forward(panel, ["pls"], progress=False)
result.table("portfolio_summary"), result.table("shap"), premia.evaluate(result.table("forecasts"))
print("dagster" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path) == "False\n"
    assert [path.name for path in tmp_path.iterdir()] == ["frame.parquet"]


@pytest.mark.parametrize(
    ("frame", "error", "message"),
    [
        (FRAME.assign(value=FRAME["gain"] * 3), LeakError, "value"),
        (FRAME.assign(value=FRAME["value"].astype(object).mask(FRAME.index == 7, "high")), InputError, "value, row 8"),
        (pd.concat([FRAME, FRAME.head(1).assign(value=9.0)]), InputError, "F0"),
        (FRAME.assign(gain=FRAME["gain"].mask(FRAME.index == 2, -9)), InputError, "row 3: a loss of over 100%"),
        (FRAME.drop(columns="gain"), InputError, "no gain column"),
    ],
)
def test_a_bad_frame_gets_the_error_of_a_bad_file(tmp_path, frame, error, message):
    with pytest.raises(error, match=message):
        Panel.from_frame(frame, **COLUMNS, **DATING)
    entry = {"frame": frame, "columns": COLUMNS, "return_kind": "total", **DATING}
    with pytest.raises(error, match=message):
        Study.init(tmp_path, [entry], progress=False).check(progress=False)


def test_the_dating_is_never_guessed_and_a_refused_frame_is_not_left_behind(tmp_path):
    with pytest.raises(InputError, match="known_at"):
        Panel.from_frame(FRAME, **COLUMNS)
    with pytest.raises(InputError, match="must be stated"):
        Study.init(tmp_path, [FRAME], progress=False)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_users_macro_variables_multiply_the_features():
    months = pd.date_range("2009-01-31", periods=90, freq="ME")
    macro = pd.DataFrame({"date": months, "spread": np.sin(np.arange(90))})
    panel = Panel.from_frame(FRAME, **COLUMNS, **DATING, return_kind="excess", macro=macro)
    assert panel.table("macro").row(0, named=True)["spread"] == pytest.approx(np.sin(11))
    assert "value*spread" in premia.walk_forward(panel, ["ols"], **SPLIT).model("ols", 2014).coefficients


@pytest.mark.parametrize("name", MODELS)
def test_a_fitted_model_gives_its_years_forecasts_again(result, stored, name):
    rows = result.table("panel").filter(pl.col("month").dt.year() == 2015)
    expected = result.table("forecasts").filter(pl.col("month").dt.year() == 2015, model=name)["forecast"]
    np.testing.assert_array_equal(result.model(name, 2015).predict(rows), expected)
    backwards = stored.model(name, 2015).predict(rows.reverse().to_pandas())
    np.testing.assert_allclose(backwards[::-1], expected, atol=1e-7)


def test_coefficients_are_named_and_are_scikit_learns(panel):
    result = premia.walk_forward(panel, {"ols": "ols", "My line": LinearRegression()}, **SPLIT)
    ours, theirs = result.model("ols", 2015).coefficients, result.model("My line", 2015)
    assert list(ours.index) == list(theirs.feature_names_in_) == ["momentum", "mvel1", "noise", "value"]
    np.testing.assert_allclose(ours, theirs.coef_, atol=1e-7)
    assert not hasattr(premia.models.RF(), "coefficients")


def test_on_excess_returns_a_regressor_forecasts_and_validates_as_its_built_in_twin(panel):
    models, fitting = {"ols": "ols", "twin": LinearRegression()}, {"target": "excess"}
    result = premia.walk_forward(panel, models, fitting=fitting, **SPLIT)
    for table, column, limits in (
        ("forecasts", "forecast", {"atol": 1e-7}),
        ("fits", "validation_mse", {"rtol": 1e-6}),
    ):
        np.testing.assert_allclose(*(result.table(table).filter(model=name)[column] for name in models), **limits)


def test_a_regressor_can_pick_columns_by_name_and_is_explained(panel):
    value_alone = make_pipeline(FunctionTransformer(lambda rows: rows[["value"]]), Ridge())
    result = premia.walk_forward(panel, {"mine": (value_alone, {"ridge__alpha": [1, 10]}), "blend": "blend"}, **SPLIT)
    shares = result.table("shap").filter(model="mine", group="all", level="characteristic")
    assert dict(shares.select("name", "share").rows()) == {"momentum": 0, "mvel1": 0, "noise": 0, "value": 1}
    assert "blend" in result.table("importance")["model"] and result.audit().passed


def test_a_model_object_is_its_name_with_its_options(panel):
    by_object = premia.walk_forward(panel, {"few": premia.models.PLS(max_components=1)}, **SPLIT)
    by_name = premia.walk_forward(panel, ["pls"], model={"pls": {"max_components": 1}}, **SPLIT)
    assert by_object.table("forecasts")["forecast"].equals(by_name.table("forecasts")["forecast"])
    assert by_object.model("few", 2014).get_params() == {"max_components": 1}


def test_models_under_names_of_ones_own_can_be_pictured_and_distilled(panel):
    models = {"Few": "pls", "Teacher": "average", "Student": "distil"}
    options = {"model": {"distil": {"rows": 2000, "epochs": 1}}, "explain": {"pictured": ["Few"], "shap_rows": 20}}
    result = premia.walk_forward(panel, models, years=[2014], **SPLIT, **options)
    assert result.table("distillation")["teacher"].to_list() == ["Teacher"]
    assert result.outcome(EXPLANATIONS).record.drawn == ["Few"]


def test_a_models_rows_may_spell_their_months_in_any_way_but_not_count_them(panel):
    rows = panel.table("panel").drop_nulls("excess_return")
    returns, model = rows["excess_return"], premia.models.FamaMacbeth()
    expected = model.fit(rows, returns).predict(rows)
    for month in (pl.col("month").dt.strftime("%Y%m").cast(int), pl.col("month").dt.strftime("%Y-%m")):
        spelt = rows.with_columns(month)
        np.testing.assert_array_equal(model.fit(spelt, returns).predict(spelt), expected)
    for wrong, message in (
        (pl.col("month").rank("dense"), "not a date"),
        (pl.col("month").shift(), "month has missing values"),
        (pl.lit("Banks").alias("industry"), "industry must hold codes"),
        (pl.lit(3571).alias("industry"), "industry must hold codes"),
    ):
        with pytest.raises(InputError, match=message):
            model.fit(rows.with_columns(wrong), returns)


def test_premias_models_work_as_scikit_learns_do(panel):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (4000, 3))
    y = x @ [0.02, -0.01, 0] + random.normal(0, 0.01, 4000)
    model = clone(premia.models.PLS(max_components=2)).fit(x, y)
    expected = PLSRegression(model.best_params_["components"]).fit(x, y)
    np.testing.assert_allclose(model.predict(x), expected.predict(x), atol=1e-6)
    assert cross_val_score(premia.models.RF(trees=5, features_per_split=(3,)), x, y, cv=2).min() > 0.3
    assert premia.models.Lasso().fit(panel).coefficients.idxmax() == "value"
    with pytest.raises(SettingsError, match="Did you mean max_components"):
        premia.models.PLS(components=2)


def test_evaluate_and_backtest_give_a_studys_tables_from_long_or_wide_frames(result):
    long = result.table("forecasts").join(
        result.table("panel").select("stock", "month", "market_cap"), ["stock", "month"]
    )
    wide = long.pivot("model", values="forecast").rename({"excess_return": "gain"}).to_pandas()
    for frame, named in ((long, {}), (wide, {"ret": "gain"})):
        for name in ("r2", "r2_within", "dm"):
            assert_frame_equal(premia.evaluate(frame, **named).table(name), result.table(name))
        assert_frame_equal(premia.backtest(frame, **named)["portfolio_summary"], result.table("portfolio_summary"))


def test_a_long_frame_in_any_order_loses_a_row_for_every_model_and_may_not_contradict_itself(result):
    rows = result.table("forecasts").filter(pl.col("model").is_in(["mean", "pls"]))
    outcomes = dict(premia.evaluate(rows[3:].reverse())["accounting"]["outcome", "rows"].rows())
    assert outcomes == {"kept": len(rows) - 6, "dropped: not every model has a forecast for it": 3}
    returns = pl.col("excess_return")
    rounded, doubled = (
        rows.with_columns(excess_return=pl.when(model="pls").then(other).otherwise(returns))
        for other in (returns.cast(pl.Float32), 2 * returns)
    )
    assert premia.evaluate(rounded)["r2"]["rows"][0] == len(rows) / 2
    with pytest.raises(PremiaError, match="more than one excess_return for stock"):
        premia.evaluate(doubled)


def test_evaluate_counts_what_it_drops_and_refuses_leaks(result):
    rows = result.table("forecasts").filter(model="pls").drop("model")
    scored = premia.evaluate(rows.with_columns(pl.when(pl.int_range(pl.len()) > 2).then("forecast")))
    assert scored.table("r2")["rows"][0] == len(rows) - 3 and "3 rows were dropped" in scored.notes[0]
    with pytest.raises(LeakError, match="must have seen them"):
        premia.evaluate(rows.with_columns(forecast=pl.col("excess_return") / 10))
    with pytest.raises(PremiaError, match="It needs the constant"):
        scored.table("r2_over_mean")


def test_results_show_themselves_with_users_text_as_text(tmp_path):
    panel = Panel.from_frame(FRAME.rename(columns={"noise": "<b>x"}), **COLUMNS, **DATING)
    result = premia.walk_forward(panel, {"<i>m": "pls"}, **SPLIT, clusters={"enabled": False})
    for shown in (panel, result, result.forecast(), premia.backtest(result.table("forecasts"))):
        assert "<table" in (html := shown._repr_html_()) and "&lt;" in html and "<b>" not in html and "<i>" not in html
    assert "&lt;i&gt;m" in result.report(tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda panel: premia.walk_forward(FRAME), "Panel.from_frame"),
        (lambda panel: premia.walk_forward(panel, [Ridge()]), "Give each model a name"),
        (lambda panel: premia.walk_forward(panel, ["plz"]), "no model 'plz'"),
        (lambda panel: premia.walk_forward(panel, {"month": "pls"}), "cannot name a model"),
        (lambda panel: premia.walk_forward(panel, features={"horizon": 3}), "give it to Panel.from_frame"),
        (lambda panel: premia.walk_forward(panel, ["pls"], first_test_year=2030), "Too few years"),
        (lambda panel: premia.walk_forward(panel, target="rank"), r"under \[fitting\]"),
        (lambda panel: premia.walk_forward(panel, split=2010), "settings by name"),
        (lambda panel: Panel.from_frame(FRAME, horizon=3), 'features={"horizon"'),
        (lambda panel: Panel.from_frame([1, 2]), "not list"),
        (lambda panel: panel.table("r2"), "walk_forward has it"),
    ],
)
def test_a_wrong_call_says_what_to_do(panel, call, message):
    with pytest.raises(PremiaError, match=message):
        call(panel)


def test_tables_and_explanations_name_each_stocks_industry_and_country(tmp_path, cli):
    number = FRAME["firm"].str[1:].astype(int)
    frame = FRAME.assign(sector=np.where(number % 3, "Banks", "Energy"), country=np.where(number % 2, "JP", "US"))
    entry = {"frame": frame, "columns": COLUMNS, "return_kind": "total", **DATING}
    study = Study.init(tmp_path, [entry], models=["ols"], fitting={"industry_dummies": True}, **SPLIT, **SETTINGS)
    labels = study.table("panel").filter(stock="F3").select("industry_name", "country").unique()
    assert labels.rows() == [("Energy", "JP")]
    study.run(progress=False)
    assert {"Industry Banks", "Industry Energy"} <= set(study.table("shap")["name"])
    assert study.table("clusters").filter(stock="F4")["industry_name"][0] == "Banks"
    assert study.forecast(progress=False).table.filter(stock="F4")["country"].item() == "US"
    assert (
        "the industry, Energy" in cli("explain", tmp_path, "--model", "ols", "--stock", "F3", "--month", "2015-06")[1]
    )


def test_a_characteristic_named_like_a_column_of_premias_can_be_backtested(panel):
    rows = panel.table("panel")
    found = premia.backtest(rows, "value")["portfolio_summary"]
    expected = premia.backtest(rows.rename({"value": "cheap"}), "cheap")["portfolio_summary"]
    assert_frame_equal(found, expected.with_columns(model=pl.lit("value")))
