"""Analyses of whole files with the `estimators` library."""
