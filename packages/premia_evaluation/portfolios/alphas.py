"""What is left of a long-short return once the French factors have explained what they can."""

import numpy as np
import polars as pl

from premia_evaluation.newey_west import newey_west_standard_error
from premia_evaluation.portfolios.trading import ROUNDING
from premia_evaluation.result_table import Records
from premia_schemas.portfolio_tables import FACTOR_MODELS, FACTORS

FEWEST_MONTHS = 24


def alphas(spreads: pl.DataFrame, factors: pl.DataFrame) -> Records:
    """For month and spread: a record for each factor model whose factors cover enough of the months."""
    joined = spreads.select("month", "spread").join(factors, "month", maintain_order="left")
    for name, regressors in FACTOR_MODELS.items():
        if not set(regressors) <= set(factors.columns):
            continue
        known = joined.select("spread", *regressors).drop_nulls().to_numpy()
        returns, design = known[:, 0], np.column_stack([np.ones(len(known)), known[:, 1:]])
        if len(known) < FEWEST_MONTHS or np.linalg.matrix_rank(design) < design.shape[1]:
            continue
        solver = np.linalg.pinv(design)
        alpha, *betas = coefficients = solver @ returns
        residuals = returns - design @ coefficients
        # The alpha's error is the mean of this series, so the sandwich estimator is that mean's standard error.
        error = newey_west_standard_error(len(known) * solver[0] * residuals, horizon=1)
        t = alpha / error if error > ROUNDING else None
        r2 = 100 * (1 - residuals.var() / returns.var()) if np.ptp(returns) > ROUNDING else None
        loadings = dict(zip(regressors, betas, strict=True))
        yield name, len(known), alpha, t, r2, *map(loadings.get, FACTORS)
