"""LangChain's `trim_messages` as the context step of real conversations.

As a TARGET, with HARNESS_LAB_LOG naming a conversation log:

    harness-lab diagnose experiments/langchain_trim.py:last_eight
    harness-lab diagnose experiments/langchain_trim.py:start_on_human
"""

import argparse
import os
from functools import partial
from pathlib import Path

from langchain_core.messages import convert_to_openai_messages, trim_messages

import harness_lab as hl


def trim(messages, **options):
    kept = trim_messages(
        messages, max_tokens=8, token_counter=len, strategy="last", include_system=True, **options
    )
    return convert_to_openai_messages(kept)


def last_eight() -> hl.Bench:
    return hl.log_bench(_log(), context=trim)


def start_on_human() -> hl.Bench:
    return hl.log_bench(_log(), context=partial(trim, start_on="human"))


def _log() -> str:
    if "HARNESS_LAB_LOG" not in os.environ:
        raise hl.UsageError("set HARNESS_LAB_LOG to the path of a conversation log")
    return os.environ["HARNESS_LAB_LOG"]


def has_orphan(request) -> bool:
    made = {call["id"] for message in request for call in message.get("tool_calls", ())}
    first_is_result = [message["role"] for message in request[1:2]] == ["tool"]
    answered = (message["tool_call_id"] for message in request if message["role"] == "tool")
    return first_is_result or not made.issuperset(answered)


def only_system(request) -> bool:
    return [message["role"] for message in request] == ["system"]


# What each trimmer does wrong, found without harness-lab's checks.
TRIMMERS = (
    ("the last 8 messages", trim, "a result without its call", has_orphan),
    (
        'with `start_on="human"`',
        partial(trim, start_on="human"),
        "only the system message",
        only_system,
    ),
)


def compare(logs, trimmer, is_damaged) -> tuple[int, set, set, set]:
    """The number of conversations, the damaged ones, those that blame context, other alarms."""
    total, damaged, named, others = 0, set(), set(), set()
    for log in logs:
        bench = hl.log_bench(log, context=trimmer)
        for messages in bench.cases:
            total += 1
            replies = (at for at, message in enumerate(messages) if message["role"] == "assistant")
            if any(is_damaged(trimmer(messages[:at])) for at in replies):
                damaged.add(total)
            diagnosis = hl.run(bench.entry, messages).diagnosis
            if diagnosis.detected:
                (named if diagnosis.layer == "context" else others).add(total)
    return total, damaged, named, others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a folder of conversation logs (*.jsonl)")
    logs = sorted(parser.parse_args().folder.glob("*.jsonl"))
    if not logs:
        parser.error("no *.jsonl file in that folder")
    print("| `trim_messages` | Leaves | In | Context named in those | Other alarms |")
    print("|---|---|---|---|---|")
    for name, trimmer, damage, is_damaged in TRIMMERS:
        total, damaged, named, others = compare(logs, trimmer, is_damaged)
        print(
            f"| {name} | {damage} | {len(damaged)} of {total} | {len(damaged & named)} "
            f"| {len(others | (named - damaged))} |"
        )


if __name__ == "__main__":
    main()
