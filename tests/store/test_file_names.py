from premia_schemas.file_names import files_under


def test_scripts_and_pictures_among_data_files_are_passed_over(tmp_path):
    for name in ("600000.SH.csv", "log.csv", "download.py", "plot.PNG", "__MACOSX/log.csv", "README"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [file.name for file in files_under(tmp_path)] == ["600000.SH.csv", "log.csv"]
