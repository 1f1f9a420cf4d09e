"""What `premia ui` starts and looks after: Dagster's server, its history of runs, and the report's address."""
