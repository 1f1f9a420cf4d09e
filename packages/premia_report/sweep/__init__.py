"""The page that `premia sweep` writes, and its findings in words."""
