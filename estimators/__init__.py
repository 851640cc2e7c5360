"""Density-ratio and kernel Bayes methods.

Names load on first use, so that the streaming monitor can import `estimators.loocv` without paying for
scikit-learn. `__init__.pyi` lists them, once, for both this loader and type checkers.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
