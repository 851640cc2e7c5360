"""Mutual information as a density ratio, and the methods built on it."""
