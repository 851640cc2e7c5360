"""Estimators of the density ratio r = p / q from a sample of each density."""
