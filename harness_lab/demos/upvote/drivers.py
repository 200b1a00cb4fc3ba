"""Two ways to use the site: a real Chromium, and plain HTTP for the many runs of a sweep."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import TYPE_CHECKING, Protocol
from urllib.parse import urlencode, urlsplit

from harness_lab.core.errors import UsageError, missing_extra
from harness_lab.core.values.describe import shorten
from harness_lab.demos.upvote.pages import Markup

if TYPE_CHECKING:
    from playwright.sync_api import Page, Route

_BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
_PATIENCE_MS = 60_000
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
)


class Driver(Protocol):
    """`click` and `fill` take the id of a control on the present page."""

    @property
    def path(self) -> str: ...

    def markup(self) -> Markup: ...

    def open(self, path: str) -> None: ...

    def click(self, control: str) -> None: ...

    def fill(self, control: str, text: str) -> None: ...


class _HttpDriver:
    def __init__(self, connection: HTTPConnection) -> None:
        self.path = ""
        self._connection = connection
        self._cookie = ""
        self._markup = Markup("")
        self._typed: dict[str, str] = {}

    def markup(self) -> Markup:
        return self._markup

    def open(self, path: str) -> None:
        self._load("GET", path)

    def click(self, control: str) -> None:
        if control not in ("user", "password"):
            self._load("POST", self._markup.forms[control], urlencode(self._typed).encode())

    def fill(self, control: str, text: str) -> None:
        self._typed[control] = text

    def _load(self, method: str, path: str, body: bytes | None = None) -> None:
        self._connection.request(method, path, body, {"Cookie": self._cookie})
        response = self._connection.getresponse()
        html = response.read().decode()
        self._cookie = response.getheader("Set-Cookie", self._cookie).partition(";")[0]
        if location := response.getheader("Location"):
            self.open(location)
        else:
            self.path, self._markup, self._typed = path, Markup(html), {}


@contextmanager
def http_driver(origin: str) -> Iterator[Driver]:
    with closing(connect(origin)) as connection:
        yield _HttpDriver(connection)


def connect(origin: str) -> HTTPConnection:
    return HTTPConnection(urlsplit(origin).netloc, timeout=_PATIENCE_MS / 1000)


class ChromiumDriver:
    def __init__(self, page: "Page", origin: str) -> None:
        self.page = page
        self._origin = origin

    @property
    def path(self) -> str:
        return urlsplit(self.page.url).path

    def markup(self) -> Markup:
        return Markup(self.page.content())

    def open(self, path: str) -> None:
        self.page.goto(self._origin + path)

    def click(self, control: str) -> None:
        self.page.locator(f"id={control}").click()
        self.page.wait_for_load_state()

    def fill(self, control: str, text: str) -> None:
        self.page.locator(f"id={control}").fill(text)


@contextmanager
def chromium_driver(origin: str, program: str | None = None) -> Iterator[ChromiumDriver]:
    """A browser with an empty profile, in which a request to any other origin fails."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise missing_extra("browser", "driving Chromium") from None
    names = [program] if program else _BROWSER_NAMES
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        raise UsageError(f"cannot find {names[0]}; install it, or name it with --chromium")

    def confine(route: "Route") -> None:
        if route.request.url.startswith(f"{origin}/"):
            route.continue_()
        else:
            route.abort("blockedbyclient")

    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=found, args=_QUIET)
        except Error as error:
            reason = shorten(error.message.partition("\n")[0])
            raise UsageError(f"cannot start {found}: {reason}") from None
        with closing(browser):
            context = browser.new_context(service_workers="block", accept_downloads=False)
            context.set_default_timeout(_PATIENCE_MS)
            context.route("**/*", confine)
            yield ChromiumDriver(context.new_page(), origin)
