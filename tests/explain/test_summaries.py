import numpy as np
import polars as pl
import pytest

from premia_explain.effects import PERCENTILES, marginal_effects
from premia_explain.parts import Combination, by_term, weighted_sum
from premia_explain.shapley import Contributions, combined_shap
from premia_explain.summaries import absolute_sums, mean_absolute
from premia_features.macro_scaling import MacroScaler
from premia_models.fitted import Encoding, Fitted
from premia_models.linear.forecaster import Linear
from tests.explain.forecasters import TEST, TRAINING, forecaster


def test_a_member_of_several_ensembles_is_computed_once():
    models = {
        "both": Combination({"b": (0.5, 4), "a": (-2, 1)}),
        "a": Combination({"a": (1, 1)}),
    }
    asked = []
    sums = by_term(models, lambda fit: asked.append(fit) or np.full(1, fit))
    assert {name: weighted_sum(models[name], terms).item() for name, terms in sums} == {"both": 0, "a": 1}
    assert asked == [4, 1]


def test_terms_that_know_different_industries_add_up():
    slopes = np.random.default_rng(0).normal(0, 0.01, TEST.interactions + 2)
    terms = {
        "a": (0.6, Fitted(forecaster("boosted"), Encoding(TEST.scaler, TEST.industries, 0.004))),
        "b": (-0.3, Fitted(Linear(0.01, slopes), Encoding(MacroScaler(), (11, 13), 0))),
    }
    ((_, own),) = combined_shap({"m": Combination(terms)}, TEST.panel, np.arange(len(TEST)), 2, 0)
    forecasts = sum(weight * fitted.predict(TEST.panel) for weight, fitted in terms.values())
    np.testing.assert_allclose(own.base + own.values.sum(axis=1), forecasts, atol=1e-7)
    assert own.design.industries == (10, 11, 12, 13)


def test_values_are_summed_within_a_row_before_their_size_is_taken():
    values = np.zeros((2, TEST.predictors))
    values[:, 0], values[:, 5], values[:, 1] = [3, 1], [-2, 1], [-1, -5]
    groups = pl.DataFrame({"all": [True, True], "top": [False, True], "bottom": [False, False]})
    themes = dict.fromkeys(TEST.panel.names, "other") | {"mvel1": "x", "bm": "x"}
    sums = absolute_sums(Contributions(TEST, np.zeros(2), values), groups, ["dp", "ep"], themes)
    found = {row[:3]: row[3] for row in sums.filter(pl.col("sum_abs") > 0).rows()}
    assert found["all", "predictor", "mvel1"] == 4 and found["all", "predictor", "mvel1*dp"] == 3
    assert found["all", "characteristic", "mvel1"] == 3 and found["top", "characteristic", "mvel1"] == 2
    assert found["all", "theme", "x"] == 3 and "bottom" not in sums["group"]


def test_years_count_by_their_rows_and_an_absent_dummy_as_zero():
    yearly = pl.DataFrame(
        [(1, "a", 10.0, 10, 1.0), (1, "new", 0.0, 10, 1.0), (2, "a", 50.0, 10, 3.0), (2, "b", 40.0, 10, 3.0)],
        ["test_year", "name", "sum_abs", "sampled", "weight"],
        orient="row",
    ).with_columns(group=pl.lit("all"), level=pl.lit("predictor"))
    assert mean_absolute(yearly, []).select("mean_abs", "sampled").rows() == [(4, 20), (0, 20), (3, 20)]


def test_effects_follow_a_known_function():
    class Known:
        def predict(self, design):
            c, state = design.panel.characteristics, np.repeat(design.state[:, 1], np.diff(design.panel.starts))
            return 1 + c[:, 1] * (c[:, 0] < -0.5) + c[:, 2] * state

    model = Combination({"m": (2.0, Fitted(Known(), Encoding(MacroScaler(), (), 0)))})
    macro = TRAINING.panel.macro
    ((_, table),) = marginal_effects({"m": model}, TEST.panel, macro, ["dp", "ep"])
    grid = np.percentile(TEST.panel.characteristics, PERCENTILES, axis=0, method="nearest")
    rise = 2 * (grid - grid[PERCENTILES.index(50)])
    expected = {
        ("bm", "size", "low"): rise[:, 1],
        ("bm", "size", "high"): 0 * rise[:, 1],
        ("mom12m", "nothing", "median"): rise[:, 2] * macro[:, 0].mean(),
        ("mom12m", "dp", "high"): rise[:, 2] * np.percentile(macro[:, 0], 90),
        ("mom12m", "ep", "high"): rise[:, 2] * macro[:, 0].mean(),
    }
    for (name, given, level), curve in expected.items():
        drawn = table.filter(characteristic=name, given=given, level=level)["effect"].to_numpy()
        assert drawn == pytest.approx(curve, abs=1e-5)


def test_a_macro_variable_named_size_or_nothing_has_effects_of_its_own():
    model = {"m": Combination({"m": (1.0, Fitted(forecaster("forest"), Encoding(TEST.scaler, TEST.industries, 0)))})}
    ((_, plain),), ((_, alike),) = (
        marginal_effects(model, TEST.panel, TRAINING.panel.macro, names) for names in (["a", "b"], ["size", "nothing"])
    )
    assert alike.equals(plain.with_columns(pl.col("given").replace({"a": "size (macro)", "b": "nothing (macro)"})))
