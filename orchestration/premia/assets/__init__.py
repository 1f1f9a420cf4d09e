"""The steps as Dagster assets. The store decides what is stale, and Dagster is told what it holds."""
