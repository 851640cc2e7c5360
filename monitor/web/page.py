"""The one page behind the report and the status page."""

import base64
import gzip
from importlib.resources import files
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader

_SCRIPTS = ("format.js", "charts.js", "panels.js", "app.js")
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
)


def scripts(*, live: bool) -> dict[str, str]:
    """The page's scripts by name, in the order in which they load."""
    own = ("live.js" if live else "report.js", *_SCRIPTS)
    return {
        "plotly.js": files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
        **{name: files("monitor.web").joinpath(f"static/{name}").read_text("utf-8") for name in own},
    }


def live_page() -> str:
    policy = f"{_POLICY}; script-src 'self'; connect-src 'self'"
    return _render(title="Status", policy=policy, linked=list(scripts(live=True)))


def report_page(title: str, parts: dict[str, str]) -> str:
    """A whole report. `parts` are `packed` views, by the id under which the page looks for them."""
    policy = f"{_POLICY}; script-src 'unsafe-inline'"
    return _render(title=title, policy=policy, parts=parts, inline=scripts(live=False).values())


def packed(view: object) -> str:
    """Small, unpacked only when looked at, and free of anything that HTML could take for markup."""
    return base64.b64encode(gzip.compress(msgspec.json.encode(view), 1, mtime=0)).decode()


def _render(**values: Any) -> str:
    templates = Environment(loader=PackageLoader("monitor.web", "static"), autoescape=True)
    return templates.get_template("page.html").render({"parts": {}} | values)
