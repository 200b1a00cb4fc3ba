"""Brings what an earlier release stored up to today's form. No other module knows an old one.

Each function takes the JSON data of a file and gives it back as today's code would have written it.
Data of the wrong shape passes through, for the reader to refuse with its place.
"""

import json
import re
from collections.abc import Callable
from typing import Any

Document = dict[str, Any]

# Before 0.3.0, the proxy and attached callables had steps of their own.
RENAMED_STEPS = {"model_request": "request:history", "model_reply": "model:reply"}
# Each sweep of such a reply had these, which fit no other step.
_WIRE_OPERATORS = ("http_500", "error_with_200", "cut_at_token_limit")
# A cached reply names the class of each record in it by its module.
_MOVED_CLASSES = {
    "adapters.attached.views:Message": "adapters.attached.views:MessageView",
}

# Release 0.1.0 stored the details of a finding only inside its sentence.
_CHECK = re.compile(r"(contract|relation|run check) ([^:]+):")
_FIELD = re.compile(
    r'\bat (\$(?:\.\w+|\[-?\d+\]|\["(?:[^"\\]|\\["\\nrtbf]|\\u[0-9a-f]{4})*"\])*)(?::| |$) ?(.*)'
)
_REPLAYED = re.compile(r"recorded (?P<actual>.*), (?P<rule>reference|re-run) (?P<expected>.*)")


def migrated(kind: str, document: Document) -> Document:
    """It may change the document that it is given."""
    migrate = _BY_KIND.get(kind)
    return document if migrate is None else migrate(document)


def _rows(holder: Any, key: str) -> list[Document]:
    rows = holder.get(key) if isinstance(holder, dict) else None
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _new_names(rows: list[Document]) -> dict[str, str]:
    """A step of the user's may have one of the old names, but not with these beside it."""
    names = {str(row.get("step")) for row in rows}
    had_wire_faults = any(str(row.get("operator")) in _WIRE_OPERATORS for row in rows)
    return RENAMED_STEPS if names.issuperset(RENAMED_STEPS) or had_wire_faults else {}


def _rename_steps(rows: list[Document], names: dict[str, str]) -> None:
    for row in rows:
        if str(row.get("step")) in names:
            row["step"] = names[row["step"]]


def _results(document: Document) -> Document:
    trials = _rows(document, "trials")
    if names := _new_names(trials):
        _rename_steps(trials, names)
        for case in _rows(document, "cases"):
            _rename_steps(_rows(case, "false_alarms"), names)
            if isinstance(steps := case.get("varying_steps"), list):
                case["varying_steps"] = [names.get(str(step), step) for step in steps]
    return document


def _baseline(document: Document) -> Document:
    cells = _rows(document, "cells")
    _rename_steps(cells, _new_names(cells))
    return document


def _checks(document: Document) -> Document:
    steps = document.get("steps")
    if document["format"] > 2 or not isinstance(steps, dict):
        return document
    if document["format"] == 1:
        # That release let a misspelt key pass, and took a call that a tool turned down as a fault.
        document["allows_unknown_keys"] = True
        for entry in filter(lambda entry: isinstance(entry, dict), steps.values()):
            entry["may_turn_down"] = False
    for old, new in _new_names([{"step": name} for name in steps]).items():
        if isinstance(entry := steps[old], dict) and isinstance(own := steps.get(new, {}), dict):
            rules = [{**rule, "as_sent": True} for rule in _rows(entry, "rules")]
            steps[new] = {**steps.pop(old), **own, "rules": _rows(own, "rules") + rules}
    return document


def _trace(document: Document) -> Document:
    calls, findings = _rows(document, "calls"), _rows(document, "findings")
    names = _new_names(calls)
    for row in calls:
        if str(row.get("step")) in names:
            row |= {"origin": "derived", "as_sent": True}
        if row.pop("newer", False):
            row["origin"] = "derived"
    _rename_steps(calls + findings, names)
    for row in findings:
        if "severity" not in row and isinstance(row.get("message"), str):
            row |= _details_in(row["message"])
    return document


def _details_in(message: str) -> Document:
    details: Document = {}
    if check := _CHECK.match(message):
        details |= {"check": check[2], "rule": check[2], "whole_run": check[1] == "run check"}
    if field := _FIELD.search(message):
        details["field"] = field[1]
        if replayed := _REPLAYED.fullmatch(field[2]):
            details |= replayed.groupdict()
    return details


_ROUTES_OF_FORMAT_1 = {
    "openai": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/{model}:{verb}",
}
_GEMINI_VERBS = {"sse": "streamGenerateContent?alt=sse", "array": "streamGenerateContent"}


def recorded_exchange(line: Document) -> tuple[str, Document]:
    """A line of a recording of format 1, as an event. A later line with its key replaces it."""
    request, reply = dict(line["request"]), line["reply"]
    if line["api"] not in _ROUTES_OF_FORMAT_1:
        raise ValueError(f"unknown API {line['api']!r}")
    url = _ROUTES_OF_FORMAT_1[line["api"]]
    if line["api"] == "gemini":
        verb = _GEMINI_VERBS.get(request.pop("stream", ""), "generateContent")
        url = url.format(model=request.pop("model", "model"), verb=verb)
    event = {"event": "model", "method": "POST", "url": url, "request": request}
    headers = {"content-type": reply["content_type"], **reply.get("headers", {})}
    event |= {"status": reply["status"], "headers": headers}
    if reply.get("events") is not None:
        event["reply_events"] = reply["events"]
    else:
        body = reply.get("body", "")
        event["reply_text" if isinstance(body, str) else "reply"] = body
    return json.dumps([url, request, line["occurrence"]], sort_keys=True), event


def cached_reply(data: Any) -> Any:
    if isinstance(data, list):
        return list(map(cached_reply, data))
    if not isinstance(data, dict):
        return data
    if isinstance(record := data.get("record"), list) and len(data) == 1:
        package, _, inner = record[0].partition(".")
        if package == "harness_lab":
            data = {"record": [f"{package}.{_MOVED_CLASSES.get(inner, inner)}", *record[1:]]}
    return {kind: _inside(kind, content) for kind, content in data.items()}


def _inside(kind: str, content: Any) -> Any:
    if kind == "dict":
        return {key: cached_reply(part) for key, part in content.items()}
    return cached_reply(content)


_BY_KIND: dict[str, Callable[[Document], Document]] = {
    "results": _results,
    "baseline": _baseline,
    "checks": _checks,
    "trace": _trace,
}
