"""How much worse the forecasts get when one variable is neutralised or shuffled, with the model held fixed.

Variables are always in this order: the characteristics, the macro variables, industry.
"""
