"""A small news site on loopback, where voting needs a login."""

import json
import secrets
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl

USER = "demo-reader"
_LARGEST_FORM = 4096

_LOGIN_FORM = (
    '<h1>Log in to vote</h1><form method="post" action="/login">'
    '<label>User <input id="user" name="user"></label>'
    '<label>Password <input id="password" name="password" type="password"></label>'
    '<button id="log-in">Log in</button></form>'
)


class Story(NamedTuple):
    id: int
    title: str
    points: int


class NewsSite(ThreadingTCPServer):
    """Serves inside `with`, on a free port. It has one account, with a password made anew."""

    daemon_threads = True

    def __init__(self, stories: Iterable[Story]) -> None:
        super().__init__(("127.0.0.1", 0), _Pages)
        self.stories = list(stories)
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        self.password = secrets.token_hex(8)
        self.session = secrets.token_hex(8)
        self.logged_in = False
        self.voted: set[int] = set()
        self._open = True
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        # `shutdown` would wait for a polling interval, in each of a sweep's many runs.
        self._open = False
        socket.create_connection(self.socket.getsockname()).close()
        self._thread.join()
        self.server_close()

    def _serve(self) -> None:
        while self._open:
            self.handle_request()

    def verify_request(self, *_: Any) -> bool:
        return self._open

    def ranking(self) -> list[dict[str, Any]]:
        return [
            {"id": s.id, "title": s.title, "points": s.points + voted, "voted": voted}
            for s in sorted(self.stories, key=lambda story: -story.points)
            for voted in [s.id in self.voted]
        ]


class _Pages(BaseHTTPRequestHandler):
    server: NewsSite
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        """Keeps requests off the terminal."""

    def do_GET(self) -> None:
        site = self.server
        match self.path:
            case "/":
                self._page(f"<h1>Example News</h1><ol>{''.join(map(_item, site.ranking()))}</ol>")
            case "/login":
                self._page(_LOGIN_FORM)
            case "/api/stories":
                self._send(200, json.dumps(site.ranking()), "application/json")
            case "/api/account":
                account = {"logged_in": site.logged_in, "voted": sorted(site.voted)}
                self._send(200, json.dumps(account), "application/json")
            case _:
                self._page("<h1>Not found</h1>", 404)

    def do_POST(self) -> None:
        site, length = self.server, self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _LARGEST_FORM:
            self.send_error(400)
            return
        form = dict(parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))
        story = next((s.id for s in site.stories if self.path == f"/vote/{s.id}"), None)
        if self.path == "/login" and form == {"user": USER, "password": site.password}:
            site.logged_in = True
            self._go_to("/", {"Set-Cookie": f"session={site.session}; HttpOnly; SameSite=Strict"})
        elif story is not None and self._has_session():
            site.voted.add(story)
            self._go_to("/")
        else:
            # No error and no vote: this is how the click comes to look like a success.
            self._go_to("/login")

    def _has_session(self) -> bool:
        return f"session={self.server.session}" in self.headers.get("Cookie", "").split("; ")

    def _page(self, body: str, status: int = 200) -> None:
        who = f'<p class="user">{USER}</p>' if self._has_session() else ""
        self._send(status, f"<!doctype html><title>Example News</title>{who}{body}", "text/html")

    def _go_to(self, path: str, headers: dict[str, str] | None = None) -> None:
        self._send(303, "", "text/plain", {"Location": path, **(headers or {})})

    def _send(
        self, status: int, text: str, kind: str, headers: dict[str, str] | None = None
    ) -> None:
        body = text.encode()
        self.send_response_only(status)
        described = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (described | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _item(story: dict[str, Any]) -> str:
    return (
        f'<li data-story="{story["id"]}" class="{"voted" if story["voted"] else ""}">'
        f'<form method="post" action="/vote/{story["id"]}">'
        f'<button id="vote-{story["id"]}">Upvote</button> '
        f'<span class="title">{escape(story["title"])}</span> '
        f'(<span class="points">{story["points"]}</span> points)</form></li>'
    )
