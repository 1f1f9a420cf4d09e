"""The steps as Dagster assets. An asset asks its step to be fresh, and reports what it finds."""
