"""Turns messages of every usual shape into rows of numbers."""
