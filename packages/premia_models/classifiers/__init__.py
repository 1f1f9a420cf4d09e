"""Classifiers for a yes/no event, combined by the return models' ensembles and scored on held-out rows."""
