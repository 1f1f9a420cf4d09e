"""What the text of a cell means: a number, a date, a stock, a code."""
