"""Outliers and change points, offline."""
