"""The same tickets through the rules and through the planner, with a real model."""

import argparse
import statistics
import time
from collections import Counter
from typing import NamedTuple

from harness_lab.demos.tickets.assembly import FIXED, OPEN_ENDED, Example
from harness_lab.demos.tickets.triage import Triage
from harness_lab.workflow import ChatModel, Store

ARMS = ("rules", "planner")


class Attempt(NamedTuple):
    example: Example
    team: str | None
    escalated: bool
    held: bool
    fell_back: bool
    prompt_tokens: int
    completion_tokens: int
    seconds: float


def attempt(url: str, name: str, arm: str, ticket: str, example: Example) -> Attempt:
    model = ChatModel(url, name, timeout=600)
    with Store() as store:
        triage = Triage(store, model)
        triage.file({ticket: example.text})
        start = time.perf_counter()
        job = triage.start(ticket, arm)
        seconds = time.perf_counter() - start
        team = triage.desk.read_outcome(ticket)["team"]
    fell_back = not job.context.get("plan", {"followed": True})["followed"]
    endings = job.status == "waiting", job.status == "held", fell_back
    return Attempt(example, team, *endings, model.prompt_tokens, model.completion_tokens, seconds)


def figures(attempts: list[Attempt]) -> dict[str, str]:
    def share(among: list[Attempt], holds) -> str:
        return f"{sum(map(holds, among))}/{len(among)}"

    def mean(field: str) -> str:
        return f"{statistics.mean(getattr(a, field) for a in attempts):.0f}"

    def is_right(a: Attempt) -> bool:
        return a.team == a.example.team and a.escalated == (a.example.priority == "high")

    urgent = [a for a in attempts if a.example.priority == "high"]
    calm = [a for a in attempts if a.example.priority != "high"]
    return {
        "Prompt tokens per ticket": mean("prompt_tokens"),
        "Completion tokens per ticket": mean("completion_tokens"),
        "Median latency": f"{statistics.median(a.seconds for a in attempts):.1f} s",
        "Right team": share(attempts, lambda a: a.team == a.example.team),
        "Right team and priority": share(attempts, is_right),
        "Missed escalations": share(urgent, lambda a: not a.escalated),
        "Needless escalations": share(calm, lambda a: a.escalated),
        "Fell back to the rules": share(attempts, lambda a: a.fell_back),
        "Held after retries": share(attempts, lambda a: a.held),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="an OpenAI-compatible server, as in http://127.0.0.1:8080/v1")
    parser.add_argument("--model", default="default")
    parser.add_argument("--tickets", type=int, help="only the first so many")
    options = parser.parse_args()
    examples = [*FIXED, *OPEN_ENDED][: options.tickets]
    attempts: dict[str, list[Attempt]] = {arm: [] for arm in ARMS}
    for position, example in enumerate(examples):
        # The arms take turns to go first, so that load and the server's cache favour neither.
        for arm in ARMS[:: -1 if position % 2 else 1]:
            attempts[arm].append(attempt(options.url, options.model, arm, f"T-{position}", example))
    columns = [figures(attempts[arm]) for arm in ARMS]
    print(f"| | {' | '.join(ARMS)} |\n|---|---|---|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")
    team, count = Counter(example.team for example in examples).most_common(1)[0]
    print(f"\nAlways answering {team} gets the team right for {count}/{len(examples)}.")


if __name__ == "__main__":
    main()
