"""Models that are linear in the predictors. They run on monthly moments, not on rows."""
