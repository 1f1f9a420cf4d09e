"""The stocks alive at a month's end, and how new ones list."""

from dataclasses import dataclass, fields

import numpy as np

from premia_schemas.arrays import Doubles, Integers, Mask
from premia_simulate.economy import FIRST_INDEX_LEVEL
from premia_simulate.shape import INDUSTRY_CODES

NYSE, AMEX, NASDAQ, ARCA = 1, 2, 3, 4
HISTORY_MONTHS = 36
_SHARE_CODES = {11: 0.72, 10: 0.14, 12: 0.04, 14: 0.03, 18: 0.03, 31: 0.04}


@dataclass
class Stocks:
    """One row a stock in every field. Column k of a history is k months before the latest month."""

    permno: Integers
    industry: Integers
    share_code: Integers
    exchange: Integers
    months_listed: Integers
    beta: Doubles
    riskiness: Doubles
    usual_turnover: Doubles
    price: Doubles
    shares: Doubles
    """In thousands."""
    scores: Doubles
    """See `Accounts`."""
    return_history: Doubles
    turnover_history: Doubles
    dollar_volume_history: Doubles
    latest_variance: Doubles
    """Realised over the latest month."""
    usual_variance: Doubles

    @property
    def market_cap(self) -> Doubles:
        return self.price * self.shares

    def __len__(self) -> int:
        return len(self.permno)

    def replace(self, leaving: Mask, entering: "Stocks") -> None:
        for name in (field.name for field in fields(self)):
            setattr(self, name, np.concatenate([getattr(self, name)[~leaving], getattr(entering, name)]))


def list_stocks(
    scores: Doubles, first_permno: int, industries: int, index_level: float, rng: np.random.Generator
) -> Stocks:
    """New stocks, one for each row of `scores`, with a price and no history."""
    count = len(scores)
    size = rng.standard_normal(count)
    price = (18 * np.exp(0.5 * size + 0.5 * rng.standard_normal(count))).round(2)
    market_cap = 80_000 * index_level / FIRST_INDEX_LEVEL * np.exp(1.6 * size)
    standing = size + 0.7 * rng.standard_normal(count)
    exchange = np.select([standing > 0.6, standing > 0.2], [NYSE, AMEX], NASDAQ)
    # Squaring makes industries unequal in size, as real ones are.
    industry = (industries * rng.random(count) ** 2).astype(int) * len(INDUSTRY_CODES) // industries
    return Stocks(
        permno=first_permno + np.arange(count),
        industry=np.array(INDUSTRY_CODES)[industry],
        share_code=rng.choice(list(_SHARE_CODES), count, p=list(_SHARE_CODES.values())),
        exchange=np.where(rng.random(count) < 0.02, ARCA, exchange),
        months_listed=np.zeros(count, dtype=np.int64),
        beta=np.exp(0.35 * rng.standard_normal(count) - 0.06),
        riskiness=np.exp(0.22 * rng.standard_normal(count)),
        usual_turnover=0.06 * np.exp(0.2 * size + 0.8 * rng.standard_normal(count)),
        price=price,
        shares=np.ceil(market_cap / price),
        scores=scores,
        return_history=np.full((count, HISTORY_MONTHS), np.nan),
        turnover_history=np.full((count, 3), np.nan),
        dollar_volume_history=np.full((count, 2), np.nan),
        latest_variance=np.full(count, np.nan),
        usual_variance=np.full(count, np.nan),
    )
