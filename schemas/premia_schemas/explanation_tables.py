"""The tables that explain a study's models."""

WHY_UNEXPLAINED = (
    "premia explains its own models and weighted sums of them, which it can apply to altered rows. Ranks and votes "
    "are no such sums, and of a model that you brought only the forecasts are kept"
)
