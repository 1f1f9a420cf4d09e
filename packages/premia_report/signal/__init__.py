"""The page that `premia signal` writes, and its verdict in words."""
