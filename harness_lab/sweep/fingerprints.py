"""What the gate needs to know of a case and its clean runs, with neither case nor answer in it."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from harness_lab.chat.tasks import LoggedCase
from harness_lab.core.values.moments import DATE, UUID
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.scrubbing import json_scrubber
from harness_lab.sweep.engine.trial import PreparedCase
from harness_lab.sweep.job import Fingerprint

# These differ between machines or starts of a program, in what is still the same case.
_INCIDENTAL = re.compile(
    rf"{UUID}|{DATE}[T ]\d\d:\d\d:\d\d[\d.]*"
    r"|(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+"  # a port
    r'|(?<=")/(?:[^/"\s]+/)+'  # the folders of an absolute path
)


def fingerprint_of(prepared: PreparedCase) -> Fingerprint:
    """The answer is that of the first mode whose clean run raised no alarm."""
    answers = [run.answer for run in prepared.calibration.clean.values() if run.false_alarm is None]
    case = prepared.case.restore()
    if prepared.harness.is_recorded:
        # Whether the program still does the same is for `replay` to say.
        return Fingerprint(_digest(case), None)
    of_answer = _digest_of_requests if isinstance(case, LoggedCase) else _digest
    return Fingerprint(_digest(case), of_answer(answers[0]) if answers else None)


def _digest(value: Any) -> str:
    return hashlib.sha256(_written(value, json_scrubber())).hexdigest()[:12]


def _written(value: Any, scrub: Callable[[Any], Any]) -> bytes:
    return _INCIDENTAL.sub("", json.dumps(scrub(to_plain(value)), sort_keys=True)).encode()


def _digest_of_requests(answer: Any) -> str:
    """As `_digest`. Each request repeats the messages before it, which are written once."""
    scrub = json_scrubber()
    requests = answer.get("requests") if type(answer) is dict else None
    if type(requests) is not list:
        return _digest(answer)
    rest = _written({**answer, "requests": []}, scrub)
    if not rest.endswith(b'"requests": []}'):
        return _digest(answer)
    digest = hashlib.sha256(rest.removesuffix(b"]}"))
    for position, text in enumerate(_each_written(requests, scrub)):
        digest.update(b", " * bool(position))
        digest.update(text)
    digest.update(b"]}")
    return digest.hexdigest()[:12]


def _each_written(requests: list[Any], scrub: Callable[[Any], Any]) -> Iterator[bytes]:
    def written_once(message: Any) -> bytes:
        if id(message) not in written:
            written[id(message)] = _written([message], scrub)[1:-1]
        return written[id(message)]

    written: dict[int, bytes] = {}
    last: list[Any] = []
    text = b""
    for request in requests:
        goes_on = type(request) is list and bool(last) and request[: len(last)] == last
        new = request[len(last) :] if goes_on else request
        if type(new) is list and set(map(type, new)) == {dict}:
            added = b", ".join(map(written_once, new))
            last, text = request, b"%b, %b" % (text, added) if goes_on else added
            yield b"[%b]" % text
        else:
            yield _written(request, scrub)
