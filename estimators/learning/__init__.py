"""Supervised learning through density ratios."""
