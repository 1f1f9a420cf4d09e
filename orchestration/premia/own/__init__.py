"""Users' own models and forecasts."""
