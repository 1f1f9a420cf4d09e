"""Distillation: a small network that imitates an ensemble."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from premia_features.design import Design, PanelArrays
from premia_models.ensembles.contract import Ensemble
from premia_models.fitted import Encoding, Fitted
from premia_models.fitting import Windows
from premia_models.networks.forecaster import Networks
from premia_models.tuning.stopping import Checkpoint, stop_early
from premia_schemas.arrays import Doubles
from premia_schemas.fitting_settings import FittingSettings
from premia_schemas.section import Section

_STOCKS_A_MONTH = 200
_HELD_OUT_SHARE = 0.1
_RECENT_MONTHS = 12
_BATCH_SIZE, _RATE, _PATIENCE = 1024, 3e-3, 5


class DistilOptions(Section):
    teacher: Literal["average", "blend", "stack", "rank_average", "vote", "overrule"] = "average"
    """The ensemble to imitate. It is added to the study's models."""
    units: int = Field(32, ge=1, le=1024)
    """Width of the one hidden layer."""
    rows: int = Field(200_000, ge=2_000, le=5_000_000)
    """How many of the teacher's forecasts it learns from."""
    epochs: PositiveInt = 30
    """The most passes over them."""


def distil(
    teacher: Callable[[PanelArrays], Doubles],
    windows: Windows,
    options: DistilOptions,
    settings: FittingSettings,
    seed: Sequence[int],
) -> tuple[Fitted, int]:
    """The student, and its number of epochs. It never sees a return."""
    from premia_models.networks.training import train_epochs

    random = np.random.default_rng(seed)
    lessons = _practice_rows(windows, options.rows // _STOCKS_A_MONTH, random)
    lessons = replace(lessons, returns=teacher(lessons))
    centred = settings.target != "excess"
    offset = float(lessons.returns.mean()) if centred else 0.0
    encoding = replace(Encoding.of(windows.history, settings, centred), offset=offset)
    parts = Windows.split(lessons, round(len(lessons.macro) * (1 - _HELD_OUT_SHARE)))
    taught, held_out = (Design(part, encoding.scaler, encoding.industries) for part in parts[:2])
    networks = islice(train_epochs(taught, [options.units], 0, _RATE, _BATCH_SIZE, random), options.epochs)
    checkpoints = (
        Checkpoint(held_out.mean_squared_error(network.predict(held_out)), network, {"epochs": epoch})
        for epoch, network in enumerate(networks, 1)
    )
    best = stop_early(checkpoints, _PATIENCE)
    return Fitted(Networks([best.state]), encoding), best.settings["epochs"]


def _practice_rows(windows: Windows, months: int, random: np.random.Generator) -> PanelArrays:
    """Validation stocks, in made-up months.

    The teacher can forecast any row, and next year's macro state will be none that history has seen. So each state
    is a past one, half the time from the last year, moved by half the gap between two others.
    """
    stocks, macro = windows.validation, windows.history.macro
    rows = random.integers(len(stocks.returns), size=months * _STOCKS_A_MONTH)
    earliest = random.choice([0, max(0, len(macro) - _RECENT_MONTHS)], months)
    one, other = macro[random.integers(len(macro), size=(2, months))]
    states = macro[random.integers(earliest, len(macro))] + (one - other) / 2
    sizes, unknown = np.full(months, _STOCKS_A_MONTH), np.full(len(rows), np.nan)
    made_up = PanelArrays.of(stocks.characteristics[rows], unknown, sizes, states, stocks.industry[rows], stocks.names)
    return replace(made_up, read_past=lambda: stocks.past[rows])


DISTIL = Ensemble(
    "distil", "One small network, fitted to an ensemble's forecasts in place of returns.", DistilOptions, version=2
)
