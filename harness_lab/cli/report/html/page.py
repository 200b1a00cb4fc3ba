"""Puts a page together: the template, its style and script, and the data that the script shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jinja2
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from harness_lab.cli.report.masking import Mask
from harness_lab.core.files.writing import Encoded, FilePath, write_text
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.differences import FieldChange
from harness_lab.core.version import __version__

# What the traces of one page may take, so that it opens quickly and can be sent by mail.
MOST_TRACE_BYTES = 5 << 20
_LONGEST_TEXT = 2000


class Pool:
    """Data that entries refer to by number. What many traces share is stored once."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._size = 0
        self._settled = 0

    def add(self, item: Any) -> int:
        """The item must be masked already."""
        text = _as_json(item)
        if text not in self._numbers:
            self._numbers[text] = len(self._numbers)
            self._size += len(text) + 1
        return self._numbers[text]

    def keep_if_it_fits(self) -> bool:
        """Keeps or takes back all that was added since the last time."""
        fits = self._size <= MOST_TRACE_BYTES
        while not fits and len(self._numbers) > self._settled:
            self._size -= len(self._numbers.popitem()[0]) + 1
        self._settled = len(self._numbers)
        return fits

    def as_json(self) -> Markup:
        return Markup(f"[{','.join(self._numbers)}]")


@dataclass(slots=True)
class Entry:
    """A trial or a case, as the detail panel shows it. Entries of one `group` link to each other.

    `link` names it in the page's address, and so does a diagnosis's `case`. `trace` is a number
    in the pool; `no_trace` says why there is none.
    """

    link: dict[str, str | float]
    title: str
    tone: str
    verdict: str
    case: str = ""
    context: str = ""
    label: str = ""
    group: int | None = None
    facts: list[tuple[str, str]] = field(default_factory=list)
    warning: str = ""
    notes: list[str] = field(default_factory=list)
    code_diff: Sequence[FieldChange] = ()
    diff_title: str = ""
    diff: Sequence[FieldChange] = ()
    remedy: str = ""
    command: str = ""
    trace: int | None = None
    no_trace: str = ""

    def to_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in Entry.__dataclass_fields__}
        return {name: value for name, value in values.items() if value or value == 0}


def write_page(
    path: FilePath, template: str, entries: Sequence[Entry], pool: Pool, mask: Mask, **values: Any
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: _as_text(value, mask),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = _percent
    rows = [{key: mask.data(value) for key, value in entry.to_dict().items()} for entry in entries]
    page = environment.get_template(template).render(
        style=_asset("page.css"),
        scripts=[_asset(f"{name}.js") for name in ("values", "trace", "panel", "page")],
        entries_json=_as_json(rows),
        pool_json=pool.as_json(),
        version=__version__,
        **values,
    )
    # Every value was masked before it was escaped. A pattern must not reach the script.
    write_text(path, Encoded(page))


def _as_text(value: Any, mask: Mask) -> Any:
    is_ours = isinstance(value, Markup | int | float)
    return value if is_ours else shorten(mask.line(str(value)), _LONGEST_TEXT)


def _percent(share: float) -> Markup:
    """Never rounds up to all, or down to none."""
    whole = round(share * 100)
    return Markup("{}%").format(whole if share in (0, 1) else min(99, max(1, whole)))


def _as_json(value: Any) -> Markup:
    return htmlsafe_json_dumps(value, separators=(",", ":"))


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))
