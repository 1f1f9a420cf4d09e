"""A study's folder, copied, moved, oddly named, or shared with the user's own files."""

import shutil
import tomllib

import polars as pl
import pytest

from premia import PremiaError, Study
from premia.folder.workspace import Workspace
from premia.ui.history import catch_up, dagster_home
from tests.markets import FILES, UNEXPLAINED, make_study, rewrite, set_setting


@pytest.fixture
def project(market, tmp_path):
    """Data beside the study."""
    shutil.copytree(market, tmp_path / "project/data")
    files = [tmp_path / "project/data" / name for name in FILES]
    Study.init(tmp_path / "project/study", files, models=["pls"], progress=False, **UNEXPLAINED).build_features()
    return tmp_path / "project"


def features_state(folder):
    return Study(folder).status().row(0)[2:]


def test_a_copy_of_a_project_reads_its_own_files(project):
    copy = shutil.copytree(project, project.with_name("copy"))
    assert features_state(copy / "study") == ("fresh", "")
    rewrite(copy / "data/crsp.csv", lambda rows: rows.head(-1))
    assert features_state(copy / "study") == ("stale", "changed: input crsp.csv")
    assert features_state(project / "study") == ("fresh", "")
    (copy / "data/goyal.csv").unlink()
    with pytest.raises(PremiaError, match=r"copy.data.goyal\.csv does not exist"):
        features_state(copy / "study")


def test_a_study_that_is_moved_alone_still_finds_its_files(project, tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    assert features_state(shutil.move(project / "study", tmp_path / "far/away")) == ("fresh", "")


def test_a_copy_of_a_project_with_absolute_paths_is_asked_which_files_it_means(project):
    study = Study(project / "study")
    set_setting(study, "made_in =", "# made_in =")
    for _ in FILES:
        set_setting(study, '"../data', f'"{(project / "data").as_posix()}')
    assert features_state(study.folder) == ("fresh", "")
    copy = shutil.copytree(project, project.with_name("copy"))
    with pytest.raises(PremiaError, match="is a copy of"):
        features_state(copy / "study")


def test_a_report_of_the_users_own_is_left_alone(market, tmp_path):
    study = make_study(tmp_path, market, first_test_year=2016)
    (tmp_path / "report.html").write_text("<title>My thesis</title>")
    study.run(progress=False)
    assert (tmp_path / "report.html").read_text() == "<title>My thesis</title>"
    assert study.report_path == tmp_path / "premia-report.html" and "Findings" in study.report_path.read_text()
    assert study.run(progress=False).was_up_to_date


def test_a_path_that_would_mean_something_in_a_url_is_only_a_path(market, tmp_path):
    study = make_study(tmp_path / "my%20study? #1 [a]", market, first_test_year=2016)
    assert study.run(progress=False).fitted == [("mean", 2016), ("pls", 2016)]
    with dagster_home(workspace := Workspace(study.folder)) as home:
        catch_up(workspace, home)
    assert list(tmp_path.iterdir()) == [study.folder]


def test_one_command_makes_a_study_of_an_unknown_table(market, tmp_path, cli):
    panel = make_study(tmp_path / "first", market)
    panel.export("panel", tmp_path / "panel.csv")
    table = pl.read_csv(tmp_path / "panel.csv").select(
        "month", "agr", "ep", firm="stock", realised_return="excess_return"
    )
    table.write_csv(tmp_path / "mine.csv")
    status, _, message = cli("init", tmp_path / "study", tmp_path / "mine.csv", "--models", "pls")
    assert status == 1 and "known_at" in message and "--known-at" in message
    dating = ["--known-at", "month_start", "--return-month", "same", "--return-kind", "excess", "--set", "missing=[-9]"]
    # Its name leaves open whether this is the return to forecast.
    assert "realised_return?" in cli("init", tmp_path / "study", tmp_path / "mine.csv", *dating)[2]
    assert cli("init", tmp_path / "study", tmp_path / "mine.csv", *dating, "--column", "ret=realised_return")[0] == 0
    written = tomllib.loads((tmp_path / "study/study.toml").read_text())
    assert written["models"] == ["mean", "pls"] and written["inputs"][0]["missing"] == [-9]
    assert cli("export", tmp_path / "study", "panel", "--out", tmp_path / "again.csv")[0] == 0
    assert pl.read_csv(tmp_path / "again.csv")["excess_return"].equals(table["realised_return"], check_names=False)
