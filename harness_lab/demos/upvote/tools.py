"""The tools. What a page shows is checked against the site's API, which no driver goes through."""

import json
from http.client import HTTPConnection
from typing import Any

from harness_lab.core.values.compare import first_difference
from harness_lab.demos.contracts import contract
from harness_lab.demos.upvote.drivers import Driver
from harness_lab.demos.upvote.pages import Page
from harness_lab.demos.upvote.site import USER
from harness_lab.runtime.layer import layer

LOGIN_PATH = "/login"
_LOGIN_CONTROLS = ["user", "password", "log-in"]


class SiteTools:
    """The password is kept here, so it is in no prompt and no trace."""

    def __init__(self, driver: Driver, api: HTTPConnection, password: str) -> None:
        self._driver = driver
        self._api = api
        self._password = password
        page = contract("upvote", "page").check
        page_checks: dict[str, Any] = {"contract": page, "relation": self._agrees_with_the_api}
        self.open_page = layer("tool", step="open_page", **page_checks)(self._open_page)
        self.click = layer("tool", step="click", **page_checks)(self._click)
        self.log_in = layer("tool", step="log_in", **page_checks)(self._log_in)

        @layer("tool", contract=contract("upvote", "state").check, relation=self._is_on_the_site)
        def read_state() -> Any:
            return self.get("/api/account")

        self.read_state = read_state

    def _open_page(self, path: str) -> Page:
        self._driver.open(path)
        return self._page()

    def _click(self, control: str) -> Page:
        self._driver.click(control)
        return self._page()

    def _log_in(self) -> Page:
        self._driver.open(LOGIN_PATH)
        self._driver.fill("user", USER)
        self._driver.fill("password", self._password)
        self._driver.click("log-in")
        return self._page()

    def get(self, path: str) -> Any:
        self._api.request("GET", path)
        return json.loads(self._api.getresponse().read())

    def _page(self) -> Page:
        return self._driver.markup().page_at(self._driver.path)

    def _agrees_with_the_api(self, page: Page, *_: Any, **__: Any) -> bool | str:
        path = self._driver.path
        stories = self.get("/api/stories") if path == "/" else []
        buttons = [f"vote-{story['id']}" for story in stories]
        expected = {
            "path": path,
            "user": USER if self.get("/api/account")["logged_in"] else None,
            "stories": stories,
            "controls": _LOGIN_CONTROLS if path == LOGIN_PATH else buttons,
        }
        difference = first_difference(page, expected)
        return difference is None or difference.describe("page", "site")

    def _is_on_the_site(self, state: dict[str, Any]) -> bool | str:
        marked = sorted(story["id"] for story in self.get("/api/stories") if story["voted"])
        if state["voted"] != marked:
            return f"voted is {state['voted']}, but the site marks {marked}"
        shown = self._driver.markup().user is not None
        return state["logged_in"] is shown or "logged_in is not what the page shows"
