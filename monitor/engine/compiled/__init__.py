"""The hot loops, compiled by numba and cached on disk."""
