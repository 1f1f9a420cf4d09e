"""Does this feature add anything? Every table that a referee asks for, and a verdict."""

import difflib
import gc
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from premia_evaluation.fama_macbeth import fama_macbeth
from premia_evaluation.inference import mean_test, upper_tail
from premia_evaluation.portfolios.months import Month, stock_numbers
from premia_evaluation.portfolios.performance import factor_models, performance
from premia_evaluation.scored_rows import month_bounds, scored_rows
from premia_evaluation.signals.correlations import coverage, rank_correlations
from premia_evaluation.signals.placebos import Placebos, linear_gain, placebo_moments
from premia_evaluation.signals.portfolios import alpha_table, sort_tables, spanning_table
from premia_evaluation.signals.regressions import Regressions
from premia_evaluation.signals.sorts import sorted_returns
from premia_evaluation.signals.verdict import deciding_controls, verdict
from premia_evaluation.within_month import monthly_rank_correlations, within_month_fit
from premia_models.contract import Model
from premia_models.registry import MODELS
from premia_models.splits import yearly_splits
from premia_report.signal.verdict import verdict_sentences
from premia_schemas.arrays import Doubles, Floats
from premia_schemas.errors import InputError, SettingsError
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.result_tables.signal import LINEAR_FORECAST, SIGNAL_TABLES, SignalRecord, Verdict
from premia_study.display import notebook_view
from premia_study.fits import relative_effort
from premia_study.named_tables import NamedTables
from premia_study.panel import Panel
from premia_study.refits import refitted_forecasts, seconds_to_fit, unshared, with_feature
from premia_study.scoring import Fits, portfolio_rows
from premia_study.settings import ModelSpec, model_spec
from premia_study.system import absolute, explaining_os_errors

PAGE = "signal.html"
REFITS, MOST_REFITS = 3, 99
LINEAR_PLACEBOS = 99
_UNASKED_SECONDS = 300
"""A model is refitted without being named only if that takes no longer than this."""
_WORTH_TELLING_SECONDS = 10
Lines = list[tuple[object, ...]]


@dataclass(frozen=True, repr=False)
class SignalResult(NamedTables):
    """What `signal` returns: tables by name, as `table("slopes")` or `["slopes"]`, and a verdict.

    Attributes:
        verdict: "useful", "unproven", "spanned", "no evidence" or "too short".
        findings: The verdict and its grounds, in sentences.
        notes: What to bear in mind.
    """

    record: SignalRecord
    tables: dict[str, pl.DataFrame]

    @property
    def verdict(self) -> Verdict:
        return self.record.verdict

    @property
    def findings(self) -> list[str]:
        return list(verdict_sentences(self.record, self.tables))

    @property
    def notes(self) -> list[str]:
        return self.record.notes

    def save(self, folder: str | PathLike[str], figures: bool = False) -> Path:
        """Writes a page that opens offline, and each table as CSV and as LaTeX. Returns the page's path.

        Args:
            folder: It is made if need be. Files that premia did not write are never replaced.
            figures: Whether to write each figure as a PDF too.
        """
        from premia_report.folders import write_results
        from premia_report.signal.page import signal_page

        with explaining_os_errors():
            return write_results(absolute(folder) / PAGE, signal_page(self.record, self.tables), self.tables, figures)

    def __repr__(self) -> str:
        return "\n".join([*self.findings, f"Tables: {', '.join(self.tables)}"])

    def _repr_html_(self) -> str:
        opening, *grounds = self.findings
        shown = {SIGNAL_TABLES[name].title: self.tables[name] for name in ("slopes", "gain")}
        return notebook_view(opening, shown, [*grounds, *self.notes])


def examine_signal(study: Fits, name: str, model: str | None = None, refits: int = REFITS) -> SignalResult:
    """`study` may have no fits. `refits` is how many placebos `model` is refitted with."""
    panel, name, settings = study.panel, feature_named(study.panel, name), study.settings
    spec, notes = _model_to_refit(study, model, refits)
    with study.observer.task(f"Testing {name}"):
        signal = Signal(study, name)
        regressions = Regressions(unshared(panel).history(), panel.features.index(name), panel.horizon)
        if not regressions.centred[:, regressions.signal, regressions.signal].any():
            raise InputError(f"{name} never differs between stocks in a month that has returns, so it ranks nothing.")
        slopes = SIGNAL_TABLES["slopes"].of(regressions.slopes())
        direction = -1 if slopes.filter(controls="none")["slope"].item() < 0 else 1
        tables = signal.portfolio_tables(regressions, direction) | {
            "slopes": slopes,
            "fama_macbeth": fama_macbeth(regressions.rows, panel.horizon),
            "closest": SIGNAL_TABLES["closest"].of(
                (panel.features[other], correlation, *regressions.beside(other))
                for other, correlation in regressions.closest.items()
            ),
        }
        (gains, forecasts), explained = signal.linear_gain(regressions), regressions.explained
        # It holds every scored row, and each refit loads them again.
        del regressions
    if spec:
        gain, versions = signal.model_gain(spec, refits)
        gains, forecasts = gains + gain, forecasts + versions
        if isinstance(spec.method, Model) and spec.method.reads_past:
            notes.append(
                f"{spec.name} also makes signals of its own from past returns. It has those in every refit, so it "
                "gains less from a feature that is made from past returns."
            )
    tables |= {"gain": SIGNAL_TABLES["gain"].of(gains), "forecasts": SIGNAL_TABLES["forecasts"].of(forecasts)}
    record = SignalRecord(
        name=name,
        meaning=panel.meanings[name],
        verdict=verdict(tables, explained, panel.horizon),
        controls=deciding_controls(slopes),
        other_features=len(panel.features) - 1,
        explained=explained,
        direction=direction,
        horizon=panel.horizon,
        cost_bps=settings.portfolios.cost_bps,
        simulated=panel.record.simulated,
        notes=[*notes, *panel.record.caveats],
    )
    return SignalResult(record, {table: tables[table] for table in SIGNAL_TABLES})


def feature_named(panel: Panel, name: str) -> str:
    if (plain := str(name).strip().lower()) in panel.features:
        return plain
    close = difflib.get_close_matches(plain, panel.features, n=3)
    choices = f"Did you mean {' or '.join(close)}?" if close else f"Choose from {', '.join(panel.features)}."
    raise SettingsError(f"There is no feature {name!r}. {choices} A new signal must first be among the inputs.")


def check_refits(refits: Any) -> None:
    if not isinstance(refits, int) or not 0 <= refits <= MOST_REFITS:
        raise SettingsError(f"refits is the number of placebos to refit a model with, from 0 to {MOST_REFITS}.")


def _model_to_refit(study: Fits, model: str | None, refits: int) -> tuple[ModelSpec | None, list[str]]:
    """The one named, or else the most elaborate of those that have been run, if it is quick enough."""
    check_refits(refits)
    fitted = study.specs
    able = {name: spec for name, spec in fitted.items() if isinstance(spec.method, Model) and name != CONSTANT_MODEL}
    if model is not None:
        name = model if model in able else model.strip().lower()
        if name not in able and (name not in MODELS or name in fitted or name == CONSTANT_MODEL):
            choices = dict.fromkeys(other for other in (*able, *MODELS) if other != CONSTANT_MODEL)
            raise SettingsError(f"{model!r} is not a model that can be refitted. Choose from {', '.join(choices)}.")
        if not refits:
            raise SettingsError(f"With no refits, {name} cannot be tested. Ask for some, or name no model.")
        return able.get(name) or model_spec(name, study.settings.model.get(name, {})), []
    if not refits:
        return None, []
    if not able:
        return None, ["No model has been run, so the gain is that to least squares alone. Name a model to refit one."]
    notes: list[str] = []
    for name in sorted(able, key=lambda name: -relative_effort(able[name].method)):
        if (seconds := (refits + 1) * seconds_to_fit(study.fits[name])) <= _UNASKED_SECONDS:
            return able[name], notes
        notes = notes or [f"Refitting {name} would take about {_duration(seconds)}. Name it to do so."]
    return None, notes


class Signal:
    """One feature of a study's panel, over all its rows."""

    def __init__(self, study: Fits, name: str) -> None:
        self._study, self._panel, self._name = study, study.panel, name
        keys = self._panel.rows("panel", None, ["month", "excess_return"])
        self._is_scored = keys["excess_return"].is_not_null().to_numpy()
        self._rows = portfolio_rows(self._panel, keys.select("month"))
        self._stocks, self._values = stock_numbers(self._rows["stock"]), self._panel.values(name)
        self._starts = month_bounds(keys)
        self._months = Month.cut(self._rows)
        self._test_years = list(yearly_splits(self._panel.rows_by_year, study.settings.split))

    def _placebos(self, count: int) -> Placebos:
        return Placebos(self._stocks.max() + 1, count, self._study.settings.seed)

    def _placebo_columns(self, count: int) -> Floats:
        return self._placebos(count).columns(self._stocks, self._values, self._starts)

    def portfolio_tables(self, regressions: Regressions, direction: int) -> dict[str, pl.DataFrame]:
        panel, months, values = self._panel, self._months, self._values
        tables = sort_tables(months, values, direction, self._study.settings.portfolios.cost_bps)
        factors = panel.tables.get("factors")
        models = {} if factors is None else factor_models(factors.columns, panel.record.factor_models)
        closest = {name: panel.values(name) for name in (panel.features[other] for other in regressions.closest)}
        return {
            "coverage": coverage(self._rows, values),
            **rank_correlations(months, values, self._placebo_columns(1)[0]),
            **tables,
            "alphas": alpha_table(months, tables["long_short"], factors, models),
            "spanning": spanning_table(months, tables["long_short"], closest),
        }

    def linear_gain(self, regressions: Regressions) -> tuple[Lines, Lines]:
        """The rows of the tables `gain` and `forecasts` for least squares."""
        rows, signal = regressions.rows, regressions.signal
        moments = placebo_moments(rows, signal, self._stocks[self._is_scored], self._placebos(LINEAR_PLACEBOS))
        months = self._rows["month"].to_numpy()[self._is_scored][rows.starts[:-1]]
        stocks, horizon = np.diff(rows.starts), self._panel.horizon
        if not (found := linear_gain(regressions.centred, signal, moments, months, stocks, self._test_years, horizon)):
            return [], []
        r2, t = found.r2.tolist(), [None if np.isnan(value) else value for value in found.t.tolist()]
        gain = LINEAR_FORECAST, found.months, LINEAR_PLACEBOS, found.r2_without, r2[0], np.mean(r2[1:]), t[0], found.p
        lines = zip(_versions(LINEAR_PLACEBOS), [found.r2_without, *r2], [None, *t], strict=True)
        return [gain], [(LINEAR_FORECAST, *line, None, None) for line in lines]

    def model_gain(self, spec: ModelSpec, placebos: int) -> tuple[Lines, Lines]:
        """The same for a model of the study. Its test is of the rank correlation, against the placebos' mean.

        Against the model without the signal, a signal would be blamed for the noise that any added column brings.
        """
        years, horizon = sorted(self._study.fits.get(spec.name, self._test_years)), self._panel.horizon
        forecasts = dict(self._refitted(spec, years, placebos))
        rows = self._panel.rows("panel", years, ["stock", "month", "excess_return"])
        scored = scored_rows(rows.with_columns(market_cap=None, **forecasts), list(forecasts))
        if not len(scored.returns):
            return [], []
        r2: dict[Any, Any] = {version: r2 for version, r2, *_ in within_month_fit(scored, horizon)}
        ranks, drawn = monthly_rank_correlations(scored), _versions(placebos)[2:]
        t = mean_test(ranks["with"] - np.mean([ranks[version] for version in drawn], axis=0), horizon).t
        p = None if t is None else upper_tail(t, len(ranks["with"]), horizon)
        figures = r2["without"], r2["with"], np.mean([r2[version] for version in drawn]), t, p
        return [(spec.name, len(ranks["with"]), placebos, *figures)], [
            (spec.name, version, r2[version], None, ranks[version].mean(), self._sharpe(years, values))
            for version, values in forecasts.items()
        ]

    def _refitted(self, spec: ModelSpec, years: list[int], placebos: int) -> Iterator[tuple[str, Doubles]]:
        study, panel = self._study, self._panel
        # The signal is blanked and not dropped, so that models which need it by name can still be fitted.
        columns = [np.zeros_like(self._values), self._values, *self._placebo_columns(placebos)]
        known: dict[str, Doubles] = {}
        if spec.name in study.fits:
            known["with"] = np.concatenate([study.fits[spec.name][year].forecasts for year in years])
            if (seconds := (placebos + 1) * seconds_to_fit(study.fits[spec.name])) > _WORTH_TELLING_SECONDS:
                study.observer.tell(
                    f"Refitting {spec.name} will take about {_duration(seconds)}. With 0 refits it is skipped."
                )
        if len(panel.features) == 1:
            known["without"] = np.zeros(sum(panel.years[year].rows for year in years))
        labels = {
            version: f"Refitting {spec.name} ({version})" for version in _versions(placebos) if version not in known
        }
        study.observer.expect(dict.fromkeys(labels.values(), 1))
        for version, values in zip(_versions(placebos), columns, strict=True):
            if version in labels:
                with study.observer.task(labels[version]):
                    changed = with_feature(panel, self._name, np.nan_to_num(values))
                    known[version] = refitted_forecasts(changed, study.settings, spec, years)
                    # A year's fits refer to each other and to the panel, so it takes a collection to free its rows.
                    del changed
                    gc.collect()
            yield version, known[version]

    def _sharpe(self, years: list[int], forecasts: Doubles) -> float | None:
        values = np.full(len(self._rows), np.nan)
        values[self._rows["month"].dt.year().is_in(years).to_numpy()] = forecasts
        spreads = sorted_returns(self._months, values, weightings=["equal"]).get("equal")
        return None if spreads is None else performance(spreads["spread"].to_numpy()).sharpe


def _versions(placebos: int) -> list[str]:
    return ["without", "with", *(f"placebo {number}" for number in range(1, placebos + 1))]


def _duration(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
