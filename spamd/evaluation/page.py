"""The findings as text, or as one page that needs nothing from outside."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from spamd.classify.measures import Scores
from spamd.evaluation import charts
from spamd.evaluation.findings import Findings
from spamd.mail.printable import printable

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "templates"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _share(share: float | None, digits: int = 2) -> str:
    return "none" if share is None else f"{share:.{digits}%}"


_TEMPLATES.filters.update(printable=printable, count="{:,}".format, share=_share)


def as_text(found: Findings) -> str:
    return _TEMPLATES.get_template("findings.txt").render(found=found)


def as_html(found: Findings, spam: Scores, ham: Scores) -> str:
    drawn = charts.charts(found, spam, ham)
    return _TEMPLATES.get_template("findings.html").render(found=found, charts=drawn, frame=charts)
