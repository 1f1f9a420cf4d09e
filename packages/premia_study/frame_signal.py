"""Tests a signal in a frame or a panel, with no folder."""

from typing import Any

from premia_schemas.errors import SettingsError
from premia_schemas.panel_settings import PanelSettings
from premia_schemas.result_tables import CONSTANT_MODEL
from premia_schemas.settings import Settings
from premia_study.panel import Panel
from premia_study.signals import REFITS, SignalResult, check_refits, feature_named
from premia_study.walk import walk_forward

_OF_THE_WALK = {"first_test_year", "validation_years", *Settings.model_fields} - {
    "preset",
    "models",
    *PanelSettings.model_fields,
}


def signal(
    data: Any, name: str, *, model: str | None = None, refits: int = REFITS, progress: bool = True, **options: Any
) -> SignalResult:
    """Does this feature add anything to the others? Gives a verdict, and the tables that a referee asks for.

    They are coverage, rank correlations, sorts, alphas, net returns, Fama-MacBeth slopes, spanning, and the gain to a
    forecast against placebos, much as in Novy-Marx and Velikov's protocol.

    Args:
        data: A `Panel`, or a frame or path as `Panel.from_frame` takes it.
        name: The column to test. The other features are its controls.
        model: One of premia's models, to refit without the signal and with placebos. Least squares always is.
        refits: How many placebos to refit that model with.
        progress: Whether to show a progress bar.
        **options: Those of `Panel.from_frame`, and settings of `walk_forward` such as `first_test_year`, `seed` or
            `portfolios={"cost_bps": 10}`.

    Example:
        >>> found = premia.signal(frame, "accruals", known_at="month_end", return_month="next")
        >>> found.verdict, found.table("slopes")
    """
    check_refits(refits)
    settings = {key: options.pop(key) for key in _OF_THE_WALK & options.keys()}
    if isinstance(data, Panel) and options:
        raise SettingsError(f"signal has no argument {min(options)} for a panel that is already made.")
    panel = data if isinstance(data, Panel) else Panel.from_frame(data, **options)
    name = feature_named(panel, name)
    study = walk_forward(panel, [CONSTANT_MODEL], progress=False, **settings)
    return study.signal(name, model=model, refits=refits, progress=progress)
