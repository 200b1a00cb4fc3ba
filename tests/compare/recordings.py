"""Recordings of a made-up program, as lines, so that thousands can be compared in a second."""

import json
import random
from itertools import count

from harness_lab.adapters.watching.runs import runs_of
from harness_lab.analysis.compare.comparison import compare_runs
from harness_lab.analysis.compare.held import held
from harness_lab.chat.recording.reading import Reader

NAMES = {
    "tool": "look_up",
    "parameter": "parcel",
    "number": "weight",
    "text": "depot",
    "flag": "fragile",
    "items": "stops",
    "code": "ticket",
    "step": "screen",
}
TOWNS = ["Leeds", "Porto", "Ghent", "Turin", "Malmo", "Basel", "Split", "Cork"]
OPENERS = ["Here you are:", "I looked it up.", "Good news.", "As far as I can see,", "Well,"]
NOON = 1_700_000_000.0


class Program:
    """`chance` words the replies and draws the ids. With None, every run is the same.

    `bug` gets the name of a place and its value, and gives the value to go on with.
    """

    def __init__(self, cases=4, chance=None, names=NAMES, bug=lambda _place, value: value):
        self.names, self.bug, self.varies = names, bug, chance is not None
        self.random, self.ids = random.Random(chance or 0), count(1)
        self.now = NOON + 1000 * (chance or 0)
        head = {"format": 2, "kind": "recording", "program": "p", "started": self.now}
        self.lines = [
            {**head, "event": "program", "command": ["app"], "steps": {names["step"]: "guardrail"}},
            {**head, "event": "process", "process": "1", "folder": "/app", "temp": "/scratch"},
        ]
        printed = [self.converse(case) for case in range(cases)]
        self.lines += [{"event": "output", "text": text} for text in printed]
        self.lines.append({"event": "end", "exit": bug("exit", 0), "ended": self.now + 1})

    def note(self, event, **fields):
        began, self.now = self.now + 0.001, self.now + 0.002
        id = str(next(self.ids))
        line = {"event": event, "id": id, "process": "1", "began": began, "ended": self.now}
        self.lines.append(json.loads(json.dumps({**line, **fields})))

    def ask(self, messages, message):
        names = self.names
        parameters = {"type": "object", "properties": {names["parameter"]: {"type": "integer"}}}
        tool = {"name": names["tool"], "description": "Finds a parcel.", "parameters": parameters}
        request = {
            "model": "small",
            "temperature": self.bug("temperature", 0.5),
            "messages": self.bug("history", messages),
            "tools": [{"type": "function", "function": tool}],
        }
        finish = "tool_calls" if "tool_calls" in message else "stop"
        reply = {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}
        sent = {"method": "POST", "url": "http://model.test/v1/chat/completions"}
        headers = {"content-type": "application/json"}
        self.note("model", **sent, request=request, status=200, headers=headers, reply=reply)
        return message

    def converse(self, case):
        names, parcel = self.names, 101 + case
        question = f"Where is parcel {parcel}, which I sent from {TOWNS[case % len(TOWNS)]}?"
        allowed = {"value": self.bug("verdict", True)}
        self.note(
            "step", name=names["step"], layer="guardrail", args={"0": question}, result=allowed
        )
        instructions = self.bug("instructions", "You track parcels. Be brief and exact.")
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": question},
        ]
        arguments, id = {names["parameter"]: parcel}, f"call_{self.random.getrandbits(48):012x}"
        function = {"name": names["tool"], "arguments": json.dumps(arguments)}
        calls = [{"id": id, "type": "function", "function": function}]
        asked = self.ask(messages, {"role": "assistant", "content": None, "tool_calls": calls})
        result = self.run_tool(case, self.bug("arguments", arguments))
        messages += [asked, {"role": "tool", "tool_call_id": id, "content": json.dumps(result)}]
        said = f"{self.random.choice(OPENERS)} parcel {parcel} is on its way."
        answer = self.ask(messages, {"role": "assistant", "content": said})["content"]
        return self.bug("printed", f"Parcel {parcel}: {answer}")

    def run_tool(self, case, arguments):
        names = self.names
        body = self.bug("posted", {names["parameter"]: 101 + case, "channel": "chat"})
        sent = {"method": "POST", "url": "http://depot.test/lookups", "request": body}
        self.note("http", **sent, status=200, reply={"known": True})
        result = {
            names["number"]: self.bug("number", 30 + case),
            names["text"]: self.bug("text", f"{TOWNS[-case % len(TOWNS)]} North"),
            names["flag"]: self.bug("flag", case % 2 == 0),
            names["items"]: self.bug("items", TOWNS[case % 3 : case % 3 + 3]),
            names["code"]: self.bug("code", f"{self.random.getrandbits(40):09x}7"[-10:]),
        }
        found = {"name": names["tool"], "layer": "tool", "found": True}
        self.note("step", **found, args=arguments, result={"value": result})
        return result


def runs_in(lines):
    reader = Reader()
    for line in json.loads(json.dumps(lines)):
        reader.add(line, "made up")
    return [held(run) for recording in reader.recordings() for run in runs_of(recording)]


def compared(good, new):
    """`good` is a list of recordings."""
    return compare_runs([run for lines in good for run in runs_in(lines)], runs_in(new))


def exit_code(result):
    return 1 if result.incidents else 3 if result.not_judged else 0
