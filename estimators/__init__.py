"""Density-ratio estimation and kernel Bayes methods."""
