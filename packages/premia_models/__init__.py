"""Forecasting models behind one contract, and the walk-forward that tunes them."""

import os

# OpenMP reads this as it loads. By default its idle threads spin, and XGBoost then runs many times
# slower as soon as another program wants the same cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
