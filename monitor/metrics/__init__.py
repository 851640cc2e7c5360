"""Prometheus metrics and their HTTP server."""
