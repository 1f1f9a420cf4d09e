"""What a referee asks of one signal: sorts, regressions, spanning, and its gain to a forecast against placebos."""
