import polars as pl
import pytest
from polars.testing import assert_frame_equal

from premia_evaluation import evaluate
from premia_schemas.errors import PremiaError
from premia_schemas.result_tables import TABLES
from tests.evaluation.frames import MODELS, by_hand, market


@pytest.mark.parametrize("seed", range(3))
def test_results_are_the_same_to_the_bit_in_any_row_order_and_chunking(seed):
    scored = market(30, 1000, seed).with_columns(pl.col("excess_return").clip(-0.3, 0.3))
    shuffled = pl.concat(scored.sample(fraction=1, shuffle=True, seed=seed).iter_slices(777), rechunk=False)
    expected = evaluate(scored, MODELS, True)
    for name, table in evaluate(shuffled, MODELS, True).items():
        assert_frame_equal(table, expected[name], check_exact=True)


def test_the_constant_alone_has_no_pairs():
    tables = evaluate(market(), ["mean"], False)
    assert (tables["r2"].height, tables["dm"].height) == (3, 0)


@pytest.mark.parametrize("scored", [market().clear(), market().with_columns(excess_return=None)])
def test_with_nothing_to_score_the_tables_are_empty_but_keep_their_columns(scored):
    expected = evaluate(market(), MODELS, True)
    for name, table in evaluate(scored, MODELS, True).items():
        assert_frame_equal(table, expected[name].clear())


def test_returns_that_are_all_zero_give_nulls_and_never_a_division_by_zero():
    tables = evaluate(by_hand([0.0] * 24, range(24), model=0.01), ["mean", "model"], True)
    assert all(table["r2"].is_null().all() for table in tables.values() if "r2" in table.columns)


@pytest.mark.parametrize(
    ("scored", "models", "message"),
    [
        (by_hand([0.1]), ["mean", "pls"], "no forecasts from pls"),
        (by_hand([0.1, 0.1], pls=[0.0, None]), ["mean", "pls"], "1 scored rows where pls is missing"),
        (by_hand([0.1], pls=float("inf")), ["mean", "pls"], "pls is missing or not finite"),
        (by_hand([float("nan")]), ["mean"], "excess_return is missing or not finite"),
        (by_hand([0.1, 0.2], stocks=["A", "A"]), ["mean"], "more than one row for stock A in 1987-01"),
    ],
)
def test_refuses_what_it_cannot_score(scored, models, message):
    with pytest.raises(PremiaError, match=message):
        evaluate(scored, models, False)


@pytest.mark.parametrize("r2", [101.0, float("nan"), float("-inf")])
def test_an_impossible_figure_never_reaches_a_table(r2):
    with pytest.raises(PremiaError, match="not a valid r2_by_year table"):
        TABLES["r2_by_year"].of([("pls", 1987, r2)])
