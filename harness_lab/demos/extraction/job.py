"""The batch job: each pending record ends as done or queued."""

from collections.abc import Mapping
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import brief, describe_error
from harness_lab.demos.extraction.grounding import is_sentence_of, ungrounded
from harness_lab.demos.extraction.guards import check_grounding, check_risk, check_rules
from harness_lab.demos.extraction.prompts import fields_prompt, review_prompt
from harness_lab.demos.extraction.replies import (
    Fields,
    fields_in,
    known_flag,
    read_fields,
    read_review,
    respelled,
    review_in,
)
from harness_lab.demos.extraction.scripted import scripted_model
from harness_lab.demos.extraction.store import ExtractionStore
from harness_lab.runtime.layer import layer
from harness_lab.runtime.recorder import Violation
from harness_lab.workflow.asking import Unreadable, last_text, model_step, name_of_model
from harness_lab.workflow.chat import Model, ModelError, Reply, Request
from harness_lab.workflow.database import Row
from harness_lab.workflow.parts import reasons_in, says_no

MOST_REPAIRS = 2
DEFAULT_THRESHOLD = 0.6


class _Refused(Exception):
    """The record needs a person."""


class Extraction:
    """threshold: a flagged record is stored if its review finds a risk under this."""

    def __init__(
        self,
        store: ExtractionStore,
        model: Model | None = None,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> None:
        self._store = store
        self._threshold = threshold
        self._actor = f"model {name_of_model(model)}"
        self._extract = model_step(model or scripted_model, "extract", [_keeps_to_the_text])
        self._review = model_step(model or scripted_model, "review", [_reviews_the_text])
        self._save = layer("tool", step="save_contract", relation=_is_stored)(self._save_contract)
        self._queue = layer("tool", step="queue_record", relation=_is_queued)(self._queue_record)

    def run(self, texts: Mapping[str, str], *, retry_queued: bool = False) -> int:
        """Also finishes what an interrupted run left. Returns how many records it worked on."""
        self._store.open_batch(texts, retry_queued=retry_queued)
        worked_on = 0
        for name, text in self._store.pending():
            self.process(name, text)
            worked_on += 1
        return worked_on

    def process(self, name: str, text: str) -> None:
        drafts: list[Fields] = []
        try:
            notes = self._extract_with_repairs(text, drafts)
            if drafts[-1]["exception"] == 1:
                notes.append(self._review_once(text))
            self._save(name, text, drafts[-1], "; ".join(notes))
        except UsageError:
            # The model or the database is out of reach. The record stays pending for the next run.
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, _Refused) else describe_error(error)
            if (self._store.record(name) or {}).get("status") == "pending":
                draft = drafts[-1] if drafts and isinstance(drafts[-1], dict) else None
                self._queue(name, text, draft, reason)

    def _extract_with_repairs(self, text: str, drafts: list[Fields]) -> list[str]:
        """Leaves the accepted fields last in `drafts`, and returns notes for the audit log."""
        notes, complaint = ["extracted"], ""
        for _ in range(1 + MOST_REPAIRS):
            try:
                fields = read_fields(self._extract(fields_prompt(text, complaint)))
            except (Unreadable, ModelError, Violation) as error:
                complaint = str(error)
            else:
                drafts.append(fields)
                if says_no(verdict := check_rules(fields)):
                    raise _Refused(reasons_in(verdict))
                if not says_no(verdict := check_grounding(fields, text)):
                    return notes
                complaint = reasons_in(verdict)
            notes.append(f"repaired: {complaint}")
        raise _Refused(f"after {MOST_REPAIRS} repairs: {complaint}")

    def _review_once(self, text: str) -> str:
        try:
            review = read_review(self._review(review_prompt(text)), text)
        except (Unreadable, ModelError) as error:
            raise _Refused(f"flagged, and the review failed: {error}") from None
        if not check_risk(review["risk"], self._threshold):
            raise _Refused(f"flagged, and risk {review['risk']} is not under {self._threshold}")
        return f"reviewed: risk {review['risk']} is under {self._threshold}"

    def _save_contract(self, name: str, text: str, fields: Fields, reason: str) -> Row | None:
        self._store.settle(name, text, "done", fields, reason, self._actor)
        return self._store.contract(name)

    def _queue_record(self, name: str, text: str, draft: Fields | None, reason: str) -> Row | None:
        self._store.settle(name, text, "queued", draft, reason, self._actor)
        return self._store.row("SELECT id, status, reason FROM records WHERE id = ?", name)


def _keeps_to_the_text(reply: Reply, request: Request) -> bool | str:
    fields, text = fields_in(reply), last_text(request)
    if problem := next(ungrounded(fields, text), None):
        return problem
    flag, remark = known_flag(respelled(reply)["exception"]), fields["remark"] or ""
    return flag != 1 or is_sentence_of(text, remark) or "the remark is not a sentence of the text"


def _reviews_the_text(reply: Reply, request: Request) -> bool:
    return bool(review_in(reply, last_text(request)))


def _is_stored(row: Any, name: str, _text: str, fields: Fields, _reason: str) -> bool | str:
    return {**fields, "id": name}.items() <= row.items() or f"read back {brief(row, 200)}"


def _is_queued(row: Any, name: str, _text: str, _draft: Any, reason: str) -> bool:
    return bool(row == {"id": name, "status": "queued", "reason": reason})
