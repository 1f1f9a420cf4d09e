"""A study's folder: its settings, its input files, and the forecasts that the user added."""
