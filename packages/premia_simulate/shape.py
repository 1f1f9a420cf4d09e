"""How long, how wide and how predictable a simulated market is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from premia_schemas.arrays import Integers
from premia_schemas.errors import SettingsError
from premia_schemas.registry import CHARACTERISTICS, THESIS_CHARACTERISTICS

# Two-digit SIC codes, leaving out numbers that the classification skips.
INDUSTRY_CODES = (
    1, 2, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17, *range(20, 43), *range(44, 66),
    67, 70, 72, 73, 75, 76, 78, 79, 80, 81, 82, 83, 84, 86, 87, 89, 99,
)  # fmt: skip

# A sketch of CRSP's stock count by year: AMEX joins in 1962, Nasdaq in 1973, and listings peak in 1997.
_CRSP_COUNTS = {
    1957.0: 1050, 1962.4: 1150, 1962.5: 2000, 1972.9: 2600, 1973.0: 4800, 1975.0: 4500, 1980.0: 4450,
    1987.0: 5800, 1991.0: 6500, 1997.9: 9100, 2003.0: 7300, 2009.0: 6600, 2017.0: 5800,
}  # fmt: skip


@dataclass(frozen=True)
class MarketShape:
    """The defaults are the small market."""

    years: int = 20
    stocks: int = 600
    """Stocks alive in a month; with `crsp_counts`, in the month that has most."""
    characteristics: tuple[str, ...] = THESIS_CHARACTERISTICS
    last_year: int = 2016
    industries: int = 12
    premium_scale: float = 1.0
    """Multiplies every planted premium. At 0 all stocks have the same expected return."""
    market_volatility: float = 0.018
    """In a typical month. Low by default: on a few years of data, trees mistake market swings for signal."""
    crsp_counts: bool = False
    """Whether the number of stocks rises and falls over the years as CRSP's did."""

    def __post_init__(self) -> None:
        if unknown := sorted(set(self.characteristics) - set(CHARACTERISTICS)):
            raise SettingsError(f"Cannot simulate unknown characteristics: {', '.join(unknown)}.")
        limits = {
            "years": (1, 100),
            "stocks": (10, 100_000),
            "last_year": (1926, 2200),
            "industries": (1, len(INDUSTRY_CODES)),
            "premium_scale": (0, 5),
            "market_volatility": (0.001, 0.1),
        }
        for name, (least, most) in limits.items():
            if not least <= (value := getattr(self, name)) <= most:
                raise SettingsError(f"A simulated market's {name} must be {least} to {most}, not {value}.")

    @property
    def first_year(self) -> int:
        return self.last_year - self.years + 1

    def stocks_alive(self, months: NDArray[np.datetime64]) -> Integers:
        if not self.crsp_counts:
            return np.full(len(months), self.stocks)
        counts = np.interp(1970 + months.astype(int) / 12, list(_CRSP_COUNTS), list(_CRSP_COUNTS.values()))
        alive: Integers = np.ceil(counts * self.stocks / counts.max()).astype(np.int64)
        return alive


SIZES = {
    "small": MarketShape(),
    "full": MarketShape(
        years=60,
        stocks=9100,
        characteristics=tuple(CHARACTERISTICS),
        industries=len(INDUSTRY_CODES),
        premium_scale=0.65,
        market_volatility=0.036,
        crsp_counts=True,
    ),
}
