"""Turns the site's HTML into the page that the model is shown, whichever driver fetched it."""

from html.parser import HTMLParser
from typing import Any

Page = dict[str, Any]


class Markup(HTMLParser):
    """`forms` maps each control's id to the action of its form."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.user: str | None = None
        self.stories: list[dict[str, Any]] = []
        self.forms: dict[str, str] = {}
        self._action = self._class = ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        self._class = given.get("class", "")
        if tag == "form":
            self._action = given["action"]
        elif tag in ("button", "input"):
            self.forms[given["id"]] = self._action
        elif "data-story" in given:
            story = {"id": int(given["data-story"]), "title": "", "points": 0}
            self.stories.append({**story, "voted": self._class == "voted"})

    def handle_endtag(self, tag: str) -> None:
        self._class = ""

    def handle_data(self, data: str) -> None:
        if self._class == "user":
            self.user = data
        elif self._class == "title":
            self.stories[-1]["title"] += data
        elif self._class == "points":
            self.stories[-1]["points"] = int(data)

    def page_at(self, path: str) -> Page:
        return {"path": path, "user": self.user, "stories": self.stories, "controls": [*self.forms]}
