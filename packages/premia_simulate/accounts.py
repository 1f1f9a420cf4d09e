"""Characteristics taken from company accounts: persistent, correlated within a theme, and often missing."""

from collections.abc import Collection

import numpy as np

from premia_schemas.arrays import Doubles, Integers
from premia_schemas.registry import CHARACTERISTICS, THESIS_CHARACTERISTICS

# Each is a standard normal score underneath. These tables give its printed scale; any that they do not
# name is a signed, right-skewed rate.
_FLAG_THRESHOLDS = {"convind": 1.1, "divi": 1.9, "divo": 1.9, "rd": 1.1, "securedind": 0.1, "sin": 2.3}
_LARGEST_COUNTS = {"nincr": 8, "ps": 9, "ms": 8}
_FRACTIONS = {"cash", "herf", "realestate", "secured", "tang"}
_POSITIVE_MEDIANS = {
    "absacc": 0.06, "bm": 0.6, "currat": 2.0, "depr": 0.17, "dy": 0.02, "lev": 0.7, "orgcap": 0.01,
    "quick": 1.3, "rd_mve": 0.03, "rd_sale": 0.03, "roavol": 0.013, "salecash": 10.0, "saleinv": 8.0,
    "salerec": 6.0, "sp": 1.1, "stdacc": 0.13, "stdcf": 0.14,
}  # fmt: skip
_RARELY_REPORTED = {"rd_mve", "rd_sale", "realestate", "secured", "stdacc", "stdcf"}

_PERSISTENCE = 0.7
_THEME_CORRELATION = 0.35
_FIRST_QUARTERLY_MONTH = np.datetime64("1972-01")


class Accounts:
    """Draws scores, one row a stock and one column a name, and prints them on each name's own scale."""

    def __init__(self, wanted: Collection[str]) -> None:
        known = [
            entry
            for name, entry in CHARACTERISTICS.items()
            if entry.frequency != "M" and name not in ("age", "mve_ia")
            if name in wanted or name in THESIS_CHARACTERISTICS
        ]
        self._names = [entry.name for entry in known]
        self._quarterly = np.array([entry.frequency == "Q" for entry in known])
        self._themes = np.unique([entry.theme for entry in known], return_inverse=True)[1]
        self._missing_rates = np.array([_missing_rate(name) for name in self._names])

    def first_scores(self, stocks: int, rng: np.random.Generator) -> Doubles:
        """An item that a company does not report is NaN, and stays so for the company's life."""
        scores = self._shocks(stocks, rng)
        scores[rng.random(scores.shape) < self._missing_rates] = np.nan
        return scores

    def publish(self, scores: Doubles, months_into_year: Integers, rng: np.random.Generator) -> None:
        """Moves, in place, the scores of the companies that report this month."""
        reporting = months_into_year % 3 == 0
        due = self._quarterly | (months_into_year[reporting, None] % 12 == 0)
        old = scores[reporting]
        new = _PERSISTENCE * old + np.sqrt(1 - _PERSISTENCE**2) * self._shocks(len(old), rng)
        scores[reporting] = np.where(due, new, old)

    def characteristics(self, scores: Doubles, month: np.datetime64) -> dict[str, Doubles]:
        # As in the real file, whole columns are empty for the first years: a trap for type inference.
        unpublished = self._quarterly & (month < _FIRST_QUARTERLY_MONTH)
        columns = np.ascontiguousarray(np.where(unpublished, np.nan, scores).T)
        return {name: _on_own_scale(name, score) for name, score in zip(self._names, columns, strict=True)}

    def _shocks(self, stocks: int, rng: np.random.Generator) -> Doubles:
        shared = rng.standard_normal((stocks, self._themes.max() + 1))[:, self._themes]
        specific = rng.standard_normal(shared.shape)
        shocks: Doubles = np.sqrt(_THEME_CORRELATION) * shared + np.sqrt(1 - _THEME_CORRELATION) * specific
        return shocks


def _missing_rate(name: str) -> float:
    if name in _RARELY_REPORTED:
        return 0.5
    return 0.05 if name in THESIS_CHARACTERISTICS else 0.2


def _on_own_scale(name: str, score: Doubles) -> Doubles:
    values: Doubles
    if name in _FLAG_THRESHOLDS:
        values = np.heaviside(score - _FLAG_THRESHOLDS[name], 0)
    elif name in _LARGEST_COUNTS:
        values = np.minimum(np.floor(1.5 * np.exp(0.8 * score)), _LARGEST_COUNTS[name])
    elif name in _FRACTIONS:
        values = 1 / (1 + np.exp(1 - score))
    elif name in _POSITIVE_MEDIANS:
        values = _POSITIVE_MEDIANS[name] * np.exp(score)
    else:
        values = 0.05 + 0.08 * (np.exp(score) - np.exp(-0.6 * score))
    return values
