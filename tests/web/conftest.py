from tests.cli.conftest import ratiowatch
from tests.web.browser import browser, page

__all__ = ["browser", "page", "ratiowatch"]
