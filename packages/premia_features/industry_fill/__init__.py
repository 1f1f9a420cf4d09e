"""Missing industry codes, voted on by the nearest stocks."""
