"""Where users' own models are kept. premia cannot make them again, so they lie beside the store, not in it."""

import io
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import polars as pl
import tomlkit
import xxhash
from pydantic import Field

from premia.folder.workspace import SETTINGS_FILE, Workspace, parse_toml, read_settings_text, settings_of
from premia_explain.parts import Recorded
from premia_models.array_file import load_arrays, save_arrays
from premia_schemas.errors import SettingsError
from premia_schemas.records import FitRecord, Record
from premia_schemas.settings import OwnOptions
from premia_store.atomic import write_atomically
from premia_study.given import recorded_arrays, recorded_from
from premia_study.settings import check_model_name
from premia_study.settings_text import table_text

OWN_FOLDER = "own_models"
_METADATA = "premia"


class EstimatorYear(Record):
    key: dict[str, str] = Field(alias="basis")
    """What its forecasts were made from."""
    fit: FitRecord = Field(alias="facts")
    answers: str = ""
    """The hash that names the file of its explanations, if it has one."""


class OwnRecord(Record):
    given_as: Literal["file", "estimator"] = Field(alias="own")
    horizon: int
    years: dict[int, EstimatorYear] = Field(default_factory=dict)


@dataclass(frozen=True)
class OwnModel:
    """From a file: stock, month and forecast. From an estimator: test_year, window and forecast, in the rows' order."""

    path: Path

    @classmethod
    def of(cls, workspace: Workspace, name: str) -> Self:
        return cls(workspace.folder / OWN_FOLDER / f"{name}.parquet")

    @property
    def record(self) -> OwnRecord | None:
        """None if the file is missing or damaged."""
        try:
            with self.path.open("rb") as file:
                return OwnRecord.model_validate(json.loads(pl.read_parquet_metadata(file)[_METADATA]))
        except (FileNotFoundError, KeyError, ValueError, pl.exceptions.PolarsError):
            return None

    def rows(self, condition: pl.Expr) -> pl.DataFrame:
        return pl.scan_parquet(self.path, glob=False).filter(condition).collect()

    def recorded(self, year: int) -> Recorded | None:
        """What an estimator answered for a test year, unless that was never recorded, or is lost or damaged."""
        digest = record.years[year].answers if (record := self.record) and year in record.years else ""
        data = self._answers(digest).read_bytes() if self._answers(digest).is_file() else b""
        return recorded_from(load_arrays(data)) if xxhash.xxh3_128_hexdigest(data) == digest else None

    def keep_answers(self, recorded: Recorded) -> str:
        """They count only once `write` has named them."""
        data = save_arrays(recorded_arrays(recorded))
        digest = xxhash.xxh3_128_hexdigest(data)
        self._answers(digest).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._answers(digest), data)
        return digest

    def write(self, rows: pl.DataFrame, record: OwnRecord) -> None:
        rows.write_parquet(buffer := io.BytesIO(), metadata={_METADATA: record.model_dump_json()})
        self.path.parent.mkdir(exist_ok=True)
        write_atomically(self.path, buffer.getvalue())

    def drop_unnamed_answers(self) -> None:
        years: Mapping[int, EstimatorYear] = record.years if (record := self.record) else {}
        if not years:
            shutil.rmtree(self.path.with_suffix(""), ignore_errors=True)
        for path in set(self.path.with_suffix("").glob("*")) - {self._answers(year.answers) for year in years.values()}:
            path.unlink()

    def _answers(self, digest: str) -> Path:
        return self.path.with_suffix("") / f"{digest}.safetensors"


def settings_with(workspace: Workspace, name: str, options: OwnOptions) -> str:
    """study.toml with the model, and otherwise as the user left it. The result is checked."""
    if "own" not in workspace.settings.model.get(name, {}):
        check_model_name(name)
    return _edited(workspace, name, options)


def keep_model(workspace: Workspace, name: str, rows: pl.DataFrame, record: OwnRecord, settings_text: str) -> None:
    if read_settings_text(workspace.folder) != workspace.settings_text:
        raise SettingsError(f"{SETTINGS_FILE} changed while {name} was being added. Add it again.")
    OwnModel.of(workspace, name).write(rows, record)
    write_atomically(workspace.folder / SETTINGS_FILE, settings_text.encode())


def remove_model(workspace: Workspace, name: str) -> None:
    # As written, so that one that is no longer listed under models can be removed too.
    sections = parse_toml(workspace.settings_text).get("model", {})
    if name not in (added := [model for model, options in sections.items() if "own" in options]):
        raise SettingsError(
            f"{name!r} is not a model of your own; the study has {', '.join(added) or 'none'}. "
            f"To take out one of premia's, edit models in {SETTINGS_FILE}."
        )
    write_atomically(workspace.folder / SETTINGS_FILE, _edited(workspace, name, None).encode())
    OwnModel.of(workspace, name).path.unlink(missing_ok=True)
    OwnModel.of(workspace, name).drop_unnamed_answers()


def _edited(workspace: Workspace, name: str, options: OwnOptions | None) -> str:
    document = tomlkit.parse(workspace.settings_text)
    models = list(dict.fromkeys([*document.get("models", workspace.settings.models), name]))
    document["models"] = [model for model in models if options or model != name]
    if name in document.get("model", {}):
        del document["model"][name]
    text = tomlkit.dumps(document)
    if options:
        text = f"{text.rstrip()}\n\n{table_text(f'model.{name}', options)}\n"
    settings_of(text)
    return text
