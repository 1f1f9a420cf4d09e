"""What Dagster is told, against what the store holds."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import dagster as dg
import pytest

from premia.assets.checks import meets_schemas
from premia.assets.shape import input_key
from premia.demo import demo_study
from premia.folder.workspace import Workspace
from premia.running import find_the_years
from premia.steps.results import EVALUATION
from premia_schemas.errors import FitError
from tests.markets import make_market, make_study, set_setting
from tests.operation.deployment import built_by
from tests.operation.studies import YEARS, add_disagreeing_returns, add_model, add_months_after, cut_off_after, is_fresh


def test_the_graph_is_as_last_reviewed(market, tmp_path, deploy):
    lines = []
    for node in deploy(make_study(tmp_path, market, models=("pls", "rf", "average"), explain={})).graph.asset_nodes:
        assert node.description or node.is_external
        parents = ", ".join(sorted(key.path[-1] for key in node.parent_keys))
        checks = "".join(f"\n    check {name}" for name in sorted(key.name for key in node.check_keys))
        name = f"{node.group_name}/{node.key.path[-1]}" + (" [by year]" if node.is_partitioned else "")
        lines.append(name + (f" <- {parents}" if parents else "") + checks)
    assert "\n".join(sorted(lines)) + "\n" == Path(__file__).with_name("graph.txt").read_text()


def test_each_input_that_the_study_has_is_an_asset_that_cannot_be_materialized(finished, deploy):
    for name in ("signals.csv", "сигнал.csv", "фактор.csv"):
        (finished.folder / "inputs" / name).write_text("permno,date,idea\n")
    inputs = [node for node in deploy(finished).graph.asset_nodes if node.group_name == "inputs"]
    assert len(inputs) == 7
    assert input_key("signals.csv") in {node.key for node in inputs}
    assert not any(node.is_materializable for node in inputs)


def test_an_ensemble_of_a_new_study_records_all_that_it_built_and_the_report_follows(market, tmp_path, deploy):
    study = make_study(
        tmp_path, market, models=("average", "pls", "ols"), explain={"shap_rows": 20}, portfolios={"models": ["ols"]}
    )
    find_the_years(study.folder)
    dagster = deploy(study)
    by_year = {(asset, "2016") for asset in ("mean", "pls", "ols", "average")}
    rows = {("features", None), *(("split", str(year)) for year in YEARS)}
    assert built_by(dagster.materialize("average", years=(2016, 2016))) == by_year | rows
    dagster.materialize("report")
    assert (dagster.years("pls"), dagster.years("shap"), dagster.unsynced()) == ([2016], [2016], set())

    r2 = study.table("r2").filter(group="all").sort("r2", descending=True)
    evaluation = dagster.metadata("evaluation")
    assert evaluation["best_model"] == next(model for model in r2["model"] if model != "mean")
    assert [(row["model"], row["all"]) for row in evaluation["r2_percent"]] == [
        (model, round(value, 3)) for model, value in r2["model", "r2"].rows()
    ]
    largest = {
        "shap": study.table("shap").filter(group="all", level="characteristic").sort("mean_abs")["model", "name"],
        "importance": study.table("importance").filter(method="zero", kind="characteristic").sort("delta_r2"),
    }
    for asset, table in (("shap", "shap"), ("explanations", "shap"), ("importance", "importance")):
        named = {row["model"]: row["largest_first"] for row in dagster.metadata(asset)["main_drivers"]}
        assert named["ols"].split(", ")[0] in largest[table].filter(model="ols").row(-1)
    ranking = study.forecast(progress=False).table
    assert [row["stock"] for row in dagster.metadata("forecast")["highest"]] == ranking["stock"].head(10).to_list()
    held = study.table("holdings").filter(strategy="optimal")
    before = held.filter(month=ranking["month"].dt.offset_by("-1mo").dt.month_end()[0])["stock", "weight"]
    trades = study.trade(before, progress=False).table
    shown = dagster.metadata("trades")["largest_in_percent"][0]
    assert (shown["stock"], shown["trade"]) == (trades["stock"][0], pytest.approx(100 * trades["trade"][0], abs=1e-3))
    fit = study.table("fits").filter(model="pls", test_year=2016).row(0, named=True)
    assert dagster.metadata("pls")["fingerprint"] == fit["fingerprint"]


def test_a_changed_setting_shows_with_its_reason_and_what_is_reused_gets_no_event(finished, deploy):
    dagster = deploy(finished)
    dagster.show_status()
    assert (dagster.years("pls"), dagster.failing(), dagster.unsynced()) == (YEARS, {}, set())
    set_setting(finished, "max_components = ", "max_components = 1 # ")
    dagster.show_status()
    failing = {asset: why for (asset, _), why in dagster.failing(["ERROR"]).items()}
    assert failing["pls"] == "Out of date: changed: [model.pls] (2013-2016)."
    assert all("[model.pls]" in failing[asset] for asset in ("evaluation", "forecast", "trades", "report"))
    assert not failing.keys() & {"mean", "features"}

    # The report does not go without the stale model.
    built = {asset for asset, _ in built_by(dagster.materialize("report"))}
    assert (built & {"pls", "mean", "features"}, is_fresh(finished)) == ({"pls"}, True)
    assert (dagster.failing(), dagster.unsynced()) == ({}, set())
    assert built_by(dagster.materialize(years=(2013, 2016), backfill=True)) == set()
    again = dagster.materialize("mean", years=(2015, 2016), backfill=True)
    assert built_by(again) == {("mean", "2015"), ("mean", "2016")}
    assert (dagster.events("mean")[-1].description, dagster.unsynced()) == ("Reused: nothing was built.", set())


def test_the_years_are_those_with_data_and_new_months_leave_the_earlier_ones_be(market, tmp_path, deploy):
    study = make_study(tmp_path, market, first_test_year=2014, validation_years=2)
    cut_off_after(study, 201510)
    study.run(progress=False)
    dagster = deploy(study)
    dagster.show_status()
    assert dagster.graph.get(dg.AssetKey("pls")).partitions_def.get_partition_keys() == ["2014", "2015"]
    add_months_after(study, market, 201510)
    built = built_by(dagster.run(dagster.settle()))
    assert {year for asset, year in built if asset == "pls"} == {"2015", "2016"}
    assert dagster.metadata("forecast")["month"] == "December 2016"
    assert "December 2016" in dagster.metadata("trades")["about"]
    dagster.reload()
    assert dagster.graph.get(dg.AssetKey("pls")).partitions_def.get_last_partition_key() == "2016"
    assert (dagster.failing(), dagster.unsynced()) == ({}, set())


def test_a_bad_file_fails_itself_and_the_features_until_it_is_removed(finished, deploy):
    bad, dagster = add_disagreeing_returns(finished), deploy(finished)
    dagster.show_status()
    result = dagster.run(dagster.settle(), fails=True)
    assert result.dagster_run.asset_selection == {dg.AssetKey("features")}
    errors = dagster.failing(["ERROR"])
    assert {asset for asset, _ in errors} == {"again_csv", "crsp_csv", "features"}
    assert all("again.csv" in why for why in errors.values())
    assert result.dagster_run.is_failure

    # Dagster draws red all that a failed run selected, and nothing that a cancelled one did.
    everything = dagster.materialize(years=(2016, 2016), fails=True)
    assert (everything.dagster_run.status.name, dagster.state("pls", 2016)) == ("CANCELED", "MATERIALIZED")
    assert dagster.failing(["ERROR"]) == errors
    bad.unlink()
    dagster.reload()
    dagster.run(dagster.settle())
    assert (dagster.failing(), dagster.unsynced()) == ({}, set())


def test_what_is_fresh_does_not_stay_red_after_a_failed_run(finished, deploy, monkeypatch):
    (dagster := deploy(finished)).show_status()
    monkeypatch.setattr("premia.running.updating", Mock(side_effect=FitError("It diverged.")))
    dagster.materialize(years=(2016, 2016), fails=True)
    assert dagster.state("pls", 2016) == "FAILED"
    dagster.show_status()
    assert (dagster.state("pls", 2016), len(dagster.events("features"))) == ("MATERIALIZED", 2)
    assert (dagster.failing(), dagster.unsynced()) == ({}, set())


def test_a_users_text_makes_no_picture_in_a_check(finished, deploy):
    add_model(finished, "![a](b) <img>")
    (dagster := deploy(finished)).show_status()
    assert "![a]\\(b) \\<img>" in dagster.failing()["study_toml", "is_valid"]


def test_a_leak_fails_its_own_check_and_not_the_inputs(finished, deploy):
    set_setting(finished, "leak_threshold = 0.15", "leak_threshold = 0.0001")
    (dagster := deploy(finished)).materialize("features", fails=True)
    assert {check for _, check in dagster.failing()} == {"no_look_ahead", "is_up_to_date"}


def test_a_table_that_breaks_its_schema_fails_the_check(finished):
    evaluation = EVALUATION.ensure(Workspace(finished.folder))
    assert meets_schemas("evaluation", evaluation)[0]
    evaluation.table("r2").with_columns(r2=101.0).write_parquet(evaluation.folder / "r2.parquet")
    passed, why, _ = meets_schemas("evaluation", evaluation)
    assert (passed, "r2" in why) == (False, True)


def test_the_demo_is_set_up_once_however_many_load_it(tmp_path, monkeypatch):
    markets = []
    monkeypatch.setattr("premia.demo.simulate_market", lambda folder: markets.append(make_market(folder)))
    with ThreadPoolExecutor(3) as pool:
        studies = list(pool.map(demo_study, [tmp_path / "demo"] * 3))
    assert (len(markets), len(studies)) == (1, 3)
