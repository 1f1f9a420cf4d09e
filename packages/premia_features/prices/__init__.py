"""Stock characteristics computed from daily or monthly prices or returns.

Stored fits are fingerprinted on these values, so they must not move by a bit from run to run, or when later
data arrives. Hence every sum here takes only its own terms, in a fixed order, on one thread.
"""

from premia_features.prices.table import PriceCharacteristics, characteristics_from_prices, computed_characteristics

__all__ = ["PriceCharacteristics", "characteristics_from_prices", "computed_characteristics"]
