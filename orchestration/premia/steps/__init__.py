"""The study as plain steps. `plan` walks them and the Dagster assets are built from them."""
