"""Each fault gets one clear message and a non-zero exit, and leaves the store as it was."""

import polars as pl
import pytest

from tests.markets import FILES, month_of, rewrite, set_setting, store_contents


def edit(name, change):
    return lambda study: rewrite(study.folder / "inputs" / name, change)


def setting(old, new):
    return lambda study: set_setting(study, old, new)


def in_the_1900s(rows):
    return rows.with_columns(pl.col("date" if "date" in rows else "yyyymm").str.replace("^20", "19"))


FAULTS = {
    "missing file": (
        setting("[reading]", '[[inputs]]\npath = "gone.csv"\n[reading]'),
        ["gone.csv", "does not exist"],
    ),
    "missing column": (edit("crsp.csv", lambda rows: rows.drop("RET")), ["crsp.csv", "RET"]),
    "missing macro column": (edit("goyal.csv", lambda rows: rows.drop("svar")), ["goyal.csv", "svar"]),
    "disagreeing duplicates": (
        edit("crsp.csv", lambda rows: pl.concat([rows, rows.head(1).with_columns(RET=pl.lit("0.5"))])),
        ["crsp.csv", "stock 10002", "2008-12"],
    ),
    "no shared months": (
        edit("crsp.csv", in_the_1900s),
        ["datashare.csv (2009-01 to 2016-12)", "share no months"],
    ),
    "no shared macro months": (edit("goyal.csv", in_the_1900s), ["goyal.csv (19", "share no months"]),
    "too few years": (
        edit("datashare.csv", lambda rows: rows.filter(month_of(rows) > 201200)),
        ["Too few years"],
    ),
    "too long a validation": (
        setting("validation_years = 2", "validation_years = 4"),
        ["Too few years", "train"],
    ),
    "a leak": (
        edit("datashare.csv", lambda r: r.with_columns(pl.col("mom1m").shift(-1).over("permno"))),
        ["leak", "mom1m"],
    ),
    "unknown setting": (
        setting("\nscaling =", "\nscalling ="),
        ["features.scalling", "Did you mean scaling?"],
    ),
    "unknown model setting": (setting("trees = 5", "tree = 5"), ["model.rf.tree", "Did you mean trees?"]),
    "misplaced setting": (setting("[split]", "[split]\nscaling = 1"), ["split.scaling", "under [features]"]),
    "unknown model": (setting('"pcr"', '"pca"'), ["no model 'pca'", "pcr"]),
    "unknown preset": (setting('"quick"', '"fast"'), ["no preset 'fast'"]),
    "unknown characteristic": (
        setting('characteristics = "all"', 'characteristics = ["ep", "xx"]'),
        ["names xx"],
    ),
    "bad value": (setting("trees = 5", "trees = 0"), ["model.rf.trees = 0", "greater than 0"]),
    "backward range": (setting("depth = [1, 6]", "depth = [6, 1]"), ["model.rf.depth", "[low, high]"]),
    "broken TOML": (setting("seed = 0", "seed = "), ["not valid TOML", "line ", "`seed =`"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_study(study, cli, fault):
    before, r2 = store_contents(study), cli("export", study.folder, "r2")[1]
    spoil, expected = FAULTS[fault]
    spoil(study)
    for command in ("check", "run"):
        status, _, errors = cli(command, study.folder)
        (message,) = (line for line in errors.splitlines() if not line.startswith(("Reading", "Building", "Checking")))
        assert status == 1
        assert all(part in message for part in ["Error: ", *expected]), message
    assert store_contents(study) == before
    status, output, errors = cli("export", study.folder, "r2")
    assert (status, output) == (0, r2)
    assert "Out of date" in errors


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "--models", "ols"], "'ols' is not among this study's models"),
        (["run", "--years", "1990-1991"], "test years are 2013-2016"),
        (["run", "--years", "last"], "does not name years"),
        (["export", "sharpe"], "no table 'sharpe'"),
        (["export", "r2", "--out", "r2.doc"], "must end in"),
        (["audit", "--months", "May"], "not a month"),
        (["audit", "--months", "2010-05"], "not a month of the test years"),
        (["init"], "already exists"),
    ],
)
def test_a_bad_argument(finished, cli, arguments, expected):
    status, _, errors = cli(arguments[0], finished.folder, *arguments[1:])
    assert status == 1
    assert expected in errors


def test_a_failed_init_leaves_nothing_behind(market, tmp_path, cli):
    short = tmp_path / "short.csv"
    pl.read_csv(market / FILES[0], infer_schema=False).filter(pl.col("DATE") > "2015").write_csv(short)
    for files, expected in (
        ([tmp_path / "gone.csv"], "does not exist"),
        ([short], "Too few years"),
        ([], "no input"),
    ):
        status, _, errors = cli("init", tmp_path / "s", *files)
        assert (status, expected in errors) == (1, True)
    assert not (tmp_path / "s").exists()
    assert "is not a study" in cli("run", tmp_path / "s")[2]


def test_export_never_overwrites_an_input(study, cli):
    target = study.folder / "inputs/crsp.csv"
    before = target.read_bytes()
    assert cli("export", study.folder, "r2", "--out", target)[0] == 1
    assert target.read_bytes() == before


def test_a_failed_fit_fails_the_run_and_keeps_the_others(study, cli):
    set_setting(study, "rate = [0.001, 0.01]", "rate = [1e30, 1e30]")
    set_setting(study, "max_components = 100", "max_components = 3")
    status, _, errors = cli("run", study.folder)
    assert status == 1
    assert "Error: nn1 could not be fitted for 2013: it diverged" in errors
    states = dict(study.status().group_by("asset").agg(pl.col("state").first()).rows())
    assert (states["pls"], states["nn1"], states["report"]) == ("fresh", "stale", "waiting")


def test_whenever_init_asks_for_a_change_to_an_entry_it_writes_one(tmp_path, market, cli):
    pl.read_csv(market / "datashare.csv").drop("mom1m").write_csv(tmp_path / "datashare.csv")
    status, _, errors = cli("init", tmp_path / "s", tmp_path / "datashare.csv")
    assert status == 1 and "holds no returns" in errors
    assert "[[inputs]]" in (tmp_path / "s/study.toml").read_text()


def test_the_report_says_that_it_is_out_of_date_until_a_run_succeeds(study, cli):
    good, bad = study.report_path.read_text(), study.folder / "inputs" / "<b>new.csv"
    bad.write_text("nothing,useful\n1,2\n")
    assert [cli("run", study.folder)[0] for _ in range(2)] == [1, 1]
    page = study.report_path.read_text()
    assert (page.count("Out of date."), "&lt;b&gt;new.csv" in page, "<b>new" in page) == (1, True, False)
    # The title is the folder's name, and this study is a copy.
    assert page.endswith(good[good.index("</h1>") :])
    bad.unlink()
    assert study.run(progress=False).fitted == []
    assert "Out of date." not in study.report_path.read_text()


def test_a_wrong_path_says_where_the_study_is(finished, cli):
    assert f"own folder, {finished.folder}." in cli("status", finished.folder / "study.toml")[2]
    assert "no such folder" in cli("status", finished.folder.with_name("misspelt"))[2]
