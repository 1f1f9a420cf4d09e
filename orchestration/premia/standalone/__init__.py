"""What needs no study: classifying or clustering any table, and the Monte Carlo."""
