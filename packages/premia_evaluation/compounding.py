"""The thesis's annual figure: each stock's monthly returns and forecasts compounded over a calendar year.

It leaks. February's forecast is made knowing January's return, which is part of the year being forecast.
"""

import numpy as np

from premia_evaluation.scored_rows import ScoredRows, calendar_years, run_starts
from premia_schemas.arrays import Doubles


def compound_by_year(rows: ScoredRows) -> ScoredRows:
    """One row a (stock, year), dated by the year, in the size group of its first scored month."""
    years = calendar_years(rows.months)
    stocks = rows.stocks.rank("dense").to_numpy()
    order = np.lexsort((stocks, years))  # stable, so that each stock's months stay in order
    starts = run_starts(years[order], stocks[order])
    first = order[starts]

    def compound(monthly: Doubles) -> Doubles:
        return np.multiply.reduceat(1 + monthly[order], starts) - 1

    return ScoredRows(
        stocks=rows.stocks.gather(first),
        months=rows.months[first].astype("datetime64[Y]"),
        returns=compound(rows.returns),
        forecasts={model: compound(forecasts) for model, forecasts in rows.forecasts.items()},
        groups={group: members[first] for group, members in rows.groups.items()},
    )
