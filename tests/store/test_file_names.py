import pytest

from premia_schemas.file_names import files_under


def test_scripts_and_pictures_among_data_files_are_passed_over(tmp_path):
    for name in ("600000.SH.csv", "log.csv", "download.py", "plot.PNG", "__MACOSX/log.csv", "README"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [file.name for file in files_under(tmp_path)] == ["600000.SH.csv", "log.csv"]


@pytest.mark.parametrize("study", ["runs/first", "."])
def test_a_study_kept_in_its_folder_of_data_does_not_read_its_own_results(study, tmp_path):
    for name in ("nyse/a.csv", f"{study}/study.toml", f"{study}/store/x.parquet", f"{study}/own_models/y.parquet"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert files_under(tmp_path) == [tmp_path / "nyse/a.csv"]
