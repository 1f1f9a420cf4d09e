from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dagster as dg
import pytest

from premia.assets.features import feature_assets, has_failed_check
from premia.assets.graph import study_assets, study_definitions
from premia.assets.instance import dagster_instance
from premia.assets.resources import GraphShape, range_tags
from premia.demo import demo_study
from premia.folder.workspace import Workspace
from premia_schemas.errors import LeakError
from tests.markets import make_market, make_study, set_setting
from tests.operation.studies import stored_fits


def materialize_pls(study, first, last):
    """Only that asset, as from its own page. Gives each partition's metadata."""
    workspace = Workspace(study.folder)
    result = dg.materialize(
        study_assets(GraphShape.of(workspace.settings)),
        selection=["pls"],
        resources={"workspace": workspace, "io_manager": dg.mem_io_manager},
        tags=range_tags(first, last),
    )
    return {
        event.partition: {name: entry.value for name, entry in event.metadata.items()}
        for event in result.asset_materializations_for_node("pls")
    }


def test_the_graph_is_as_last_reviewed(market, tmp_path):
    study = make_study(tmp_path, market, models=("pls", "pcr", "rf", "xgb", "nn1", "nn2"))
    definitions = study_definitions(Workspace(study.folder))
    dg.Definitions.validate_loadable(definitions)
    lines = []
    for node in definitions.resolve_asset_graph().asset_nodes:
        assert node.description
        parents = ", ".join(sorted(key.to_user_string() for key in node.parent_keys))
        checks = "".join(f"\n    check {name}" for name in sorted(key.name for key in node.check_keys))
        name = f"{node.group_name}/{node.key.to_user_string()}" + " [by year]" * node.is_partitioned
        lines.append(name + f" <- {parents}" * bool(parents) + checks)
    assert "\n".join(sorted(lines)) + "\n" == Path(__file__).with_name("graph.txt").read_text()


def test_materializing_the_report_refits_a_stale_model_and_does_not_drop_it(market, tmp_path):
    study = make_study(tmp_path, market, models=("pls", "pcr"), first_test_year=2015)
    study.run(progress=False)
    set_setting(study, "max_components = ", "max_components = 1 # ")
    workspace = Workspace(study.folder)
    resources = {"workspace": workspace, "io_manager": dg.mem_io_manager}
    assert dg.materialize(
        study_assets(GraphShape.of(workspace.settings)), selection=["report"], resources=resources
    ).success
    assert (study.status()["state"] == "fresh").all() and set(study.table("r2")["model"]) == {"mean", "pls", "pcr"}


def test_a_partition_builds_its_stale_inputs_and_a_year_without_data_does_nothing(finished):
    before = materialize_pls(finished, 2016, 2016)["2016"]
    fits = stored_fits(finished)
    set_setting(finished, 'scaling = "rank"', 'scaling = "minmax"')
    after = materialize_pls(finished, 2016, 2017)
    assert after["2016"]["fingerprint"] != before["fingerprint"]
    assert finished.status().row(0)[:3] == ("features", None, "fresh")
    assert after["2017"] == {"note": "Nothing was fitted: the data covers the test years 2013-2016 only."}
    assert [folder.parts[-3:-1] for folder in stored_fits(finished).keys() - fits] == [("fit_pls", "2016")]


def test_a_leak_fails_its_own_check_and_no_other(finished):
    set_setting(finished, "leak_threshold = 0.15", "leak_threshold = 0.0001")
    with pytest.raises(LeakError) as refusal:
        finished.run(progress=False)
    with dagster_instance(workspace := Workspace(finished.folder)) as instance:
        dg.materialize([feature_assets], instance=instance, resources={"workspace": workspace}, raise_on_error=False)
        valid, no_leak = (
            instance.get_latest_asset_check_evaluation_record(key).evaluation
            for key in sorted(feature_assets.check_keys)
        )
        assert has_failed_check(instance)
    assert (valid.passed, no_leak.passed, no_leak.description) == (True, False, str(refusal.value))


def test_the_demo_is_set_up_once_however_many_load_it(tmp_path, monkeypatch):
    markets = []
    monkeypatch.setattr("premia.demo.simulate_market", lambda folder: markets.append(make_market(folder)))
    with ThreadPoolExecutor(3) as pool:
        studies = list(pool.map(demo_study, [tmp_path / "demo"] * 3))
    assert (len(markets), len(studies)) == (1, 3)
