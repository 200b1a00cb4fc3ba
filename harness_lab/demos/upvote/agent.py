"""The browser agent: a tool-calling loop, a verify step, and a login handler."""

import json
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from typing import Any

from harness_lab.chat.messages import RawMessage, text_of
from harness_lab.chat.model import listed_calls
from harness_lab.demos.upvote.claims import Claim, check_claims, claims_in
from harness_lab.demos.upvote.drivers import Driver, chromium_driver, connect
from harness_lab.demos.upvote.pages import Page
from harness_lab.demos.upvote.scripted import scripted_model
from harness_lab.demos.upvote.site import NewsSite, Story
from harness_lab.demos.upvote.steps import (
    TOOLS,
    acts_on_what_it_saw,
    allow_call,
    recent_turns,
    task_prompt,
)
from harness_lab.demos.upvote.tools import LOGIN_PATH, SiteTools
from harness_lab.workflow.asking import model_step
from harness_lab.workflow.chat import Model
from harness_lab.workflow.parts import reasons_in, says_no


@dataclass(slots=True)
class Report:
    """said: the model's last words, or None if the iteration limit ended the loop.
    verifications: the claims as first checked, and again if the login handler ran.
    """

    success: bool = False
    said: str | None = None
    verifications: list[list[Claim]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Agent:
    """Upvotes a story by letting a model drive a browser.

    Without `verify` it takes the model's word. `login` lets the harness log in and finish.
    """

    model: Model = scripted_model
    driver: Callable[[str], AbstractContextManager[Driver]] = chromium_driver
    verify: bool = True
    login: bool = True
    max_iterations: int = 8

    def upvote(self, site: NewsSite, story: Story, *, logged_in: bool = False) -> Report:
        with self.driver(site.origin) as driver, closing(connect(site.origin)) as api:
            tools = SiteTools(driver, api, site.password)
            if logged_in:
                tools.log_in()
            session = _Session(tools)
            said = self._loop(session, f'Upvote the story "{story.title}".')
            return self._report(session, said, story.id, site.stories)

    def _loop(self, session: "_Session", task: str) -> str | None:
        ask = model_step(self.model, "choose_action", [acts_on_what_it_saw])
        history = task_prompt(task)
        for _ in range(self.max_iterations):
            message = ask(recent_turns(history), tools=TOOLS)["message"]
            if not (calls := listed_calls(message)):
                return text_of(message.get("content"))
            history = [*history, message, *map(session.answer, calls)]
        return None

    def _report(
        self, session: "_Session", said: str | None, target: int, stories: Iterable[Story]
    ) -> Report:
        titles = {story.id: story.title for story in stories}
        if not self.verify:
            return Report(("voted", target) in claims_in(said or "", target, titles), said)
        report = Report(said=said)

        def verify() -> None:
            verdict = check_claims(said or "", target, titles, session.tools.read_state())
            report.verifications.append(verdict["claims"])
            report.success = not says_no(verdict)

        verify()
        # The handler finishes only the vote that was asked for, and that the login form stopped.
        if not report.success and self.login and f"vote-{target}" in session.stopped_by_login:
            session.tools.log_in()
            session.tools.click(control=f"vote-{target}")
            verify()
        return report


class _Session:
    """Carries out the model's calls, and remembers the clicks that led to the login form."""

    def __init__(self, tools: SiteTools) -> None:
        self.tools = tools
        self.stopped_by_login: set[str] = set()
        self._controls: list[str] = []
        self._by_name: dict[str, Any] = {"open_page": tools.open_page, "click": tools.click}

    def answer(self, call: RawMessage) -> RawMessage:
        verdict = allow_call(call, self._controls)
        result = {"error": reasons_in(verdict)} if says_no(verdict) else self._run(call["function"])
        content = json.dumps(result, ensure_ascii=False)
        return {"role": "tool", "tool_call_id": call["id"], "content": content}

    def _run(self, function: dict[str, Any]) -> Page:
        arguments = json.loads(function["arguments"])
        page: Page = self._by_name[function["name"]](**arguments)
        self._controls = page["controls"]
        if "control" in arguments and page["path"] == LOGIN_PATH:
            self.stopped_by_login.add(arguments["control"])
        return page
