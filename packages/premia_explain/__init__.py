"""What a fitted model relies on: importance, Shapley values and effect curves."""
