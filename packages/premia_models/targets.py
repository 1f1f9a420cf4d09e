"""What models are fitted on in place of plain returns, and how much each row counts."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from premia_features.design import PanelArrays
from premia_features.ties import find_ties
from premia_models.volatility import relative_volatility
from premia_schemas.arrays import Doubles
from premia_schemas.errors import FitError
from premia_schemas.fitting_settings import FittingSettings

_SIZE_GROUPS = 3
# A short validation window can give any slope. It may neither turn the ranking over nor blow it up.
_LEAST_SLOPE, _GREATEST_SLOPE = 0.1, 2.0


def _places(values: Doubles) -> Doubles:
    """rank / (n + 1), with ties averaged."""
    order, firsts, sizes = find_ties(values)
    twice_rank = np.empty(len(values))
    twice_rank[order] = np.repeat(2 * firsts + sizes + 1, sizes)
    return twice_rank / (2 * len(values) + 2)


def _gaussian_rank(returns: Doubles, caps: Doubles) -> Doubles:
    from scipy.special import ndtri

    return np.asarray(ndtri(_places(returns)))


def _size_relative(returns: Doubles, caps: Doubles) -> Doubles:
    """Less the median of the stock's third of the month by size. Stocks of unknown size are a group of their own."""
    known, groups, relative = caps > 0, np.full(len(caps), _SIZE_GROUPS), returns.copy()
    groups[known] = _SIZE_GROUPS * _places(caps[known])
    for group in np.unique(groups):
        relative[groups == group] -= np.median(returns[groups == group])
    return relative


# Each takes one month's returns and market caps.
_TRANSFORMS: dict[str, Callable[[Doubles, Doubles], Doubles]] = {
    "standardised": lambda returns, caps: (returns - returns.mean()) / (returns.std() if np.ptp(returns) else 1),
    "rank": lambda returns, caps: 2 * _places(returns) - 1,
    "gaussian_rank": _gaussian_rank,
    "size_relative": _size_relative,
}


def reads_market_caps(settings: FittingSettings) -> bool:
    return settings.target == "size_relative" or settings.weights == "market_cap"


class Targets:
    """The fitting settings, as they apply to the windows of one test year."""

    def __init__(self, settings: FittingSettings, training: PanelArrays) -> None:
        self._settings, self._training = settings, training
        self.is_transformed = settings.target in _TRANSFORMS

    def of(self, window: PanelArrays) -> PanelArrays:
        """The window with the target for its returns, and with its rows' weights."""
        if not (self.is_transformed or self._settings.clip or self._settings.weights != "equal"):
            return window
        weights = self._weights(window)
        if weights is not None:
            # Or late months would outweigh early ones, as the market grows.
            weights = weights / window.by_row(window.month_means(weights))
        return window.with_target(self._unit * self._transformed(window), weights)

    def slope(self, validation: PanelArrays, forecasts: Doubles) -> float:
        """Of returns on forecasts, within months. It maps a forecast of a transformed target back to a return."""
        return float(np.clip(_slope(validation, forecasts), _LEAST_SLOPE, _GREATEST_SLOPE))

    @cached_property
    def _unit(self) -> float:
        """The return that goes with one unit of the target. Models' penalties are made for the scale of returns."""
        return _slope(self._training, self._transformed(self._training)) if self.is_transformed else 1.0

    def _transformed(self, window: PanelArrays) -> Doubles:
        target, share = window.returns.copy(), self._settings.clip
        caps = _market_caps(window) if reads_market_caps(self._settings) else np.full(len(target), np.nan)
        for start, end in pairwise(window.starts):
            month = target[start:end]
            if share:
                month.clip(*np.quantile(month, [share, 1 - share]), out=month)
            if self.is_transformed:
                month[:] = _TRANSFORMS[self._settings.target](month, caps[start:end])
        return target

    def _weights(self, window: PanelArrays) -> Doubles | None:
        if self._settings.weights == "equal":
            return None
        if self._settings.weights == "inverse_variance":
            return relative_volatility(window) ** -2
        weights = _market_caps(window).copy()
        for start, end in pairwise(window.starts):
            month = weights[start:end]
            # A stock of unknown size counts as the month's smallest, so that no row is lost.
            month[~(month > 0)] = month[month > 0].min() if (month > 0).any() else 1
        return weights


def _market_caps(window: PanelArrays) -> Doubles:
    if window.market_cap is None or not (window.market_cap > 0).any():
        raise FitError(
            'fitting.target = "size_relative" and fitting.weights = "market_cap" need market caps, and its training or '
            "validation years have none. Map a column to market_cap, or change that setting"
        )
    return window.market_cap


def _slope(window: PanelArrays, values: Doubles) -> float:
    """Of the window's returns on these values, with each month's means taken out. It is 1 if they never vary."""
    centred = values - window.by_row(window.month_means(values))
    squares = float(np.sum(np.square(centred)))
    return float(np.sum(centred * window.returns)) / squares if squares > 1e-20 * np.sum(np.square(values)) else 1.0
