import json
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.operating import (
    by_option,
    chosen_model,
    db_option,
    list_rows,
    model_options,
    note_option,
    say,
)
from harness_lab.cli.options import json_option
from harness_lab.core.errors import UsageError

if TYPE_CHECKING:
    from harness_lab.demos.extraction.store import ExtractionStore

_db_option = db_option("contracts.db")
_record_argument = click.argument("record")


@click.group("extraction")
def command() -> None:
    """Extract fields from contract texts into SQLite, with an audit log."""


def _open_store(db: str, create: bool = False) -> "ExtractionStore":
    from harness_lab.demos.extraction.store import ExtractionStore

    return ExtractionStore(db, create=create)


def _tally(store: "ExtractionStore") -> str:
    return ", ".join(f"{count} {status}" for status, count in store.counts().items())


@command.command()
@click.argument("source")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0.6,
    show_default=True,
    help="A flagged record is stored if its review finds a risk under this.",
)
@click.option("--retry-queued", is_flag=True, help="Also try the queued records of SOURCE again.")
@model_options
@_db_option
def run(source: str, threshold: float, retry_queued: bool, db: str, **model: Any) -> None:
    """Run a batch on SOURCE: JSON Lines of {"id", "text"}, or a folder of .txt files.

    Running it again finishes an interrupted batch and writes nothing twice.
    """
    from harness_lab.demos.documents import read_documents
    from harness_lab.demos.extraction.job import Extraction

    texts, chosen = read_documents(source), chosen_model(**model)
    with _open_store(db, create=True) as store:
        worked_on = Extraction(store, chosen, threshold).run(texts, retry_queued=retry_queued)
        say(f"Worked on {worked_on} records. {db} holds {_tally(store)}.")
    if chosen is None:
        say("Note: the scripted model knows a few set phrases; give --model-url for real texts.")


@command.command("list")
@json_option
@_db_option
def list_contracts(json_file: str | None, db: str) -> None:
    """Show the stored contracts."""
    from harness_lab.demos.extraction.replies import NAMES

    with _open_store(db) as store:
        list_rows("contracts", store.contracts(), ("id", *NAMES), json_file)


@command.command()
@json_option
@_db_option
def queue(json_file: str | None, db: str) -> None:
    """Show the records that need a person, and why."""
    with _open_store(db) as store:
        list_rows("records", store.queue(), ("id", "reason"), json_file)


@command.command("show")
@_record_argument
@_db_option
def show_record(record: str, db: str) -> None:
    """Show one record: its status, its fields or draft, and its text."""
    with _open_store(db) as store:
        found = store.known_record(record)
        fields = store.contract(record) or json.loads(found["draft"] or "{}")
    say(f"{record}: {found['status']}: {found['reason']}".rstrip(": "))
    say(*(f"  {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items()))
    say("", *found["text"].splitlines())


@command.command()
@_record_argument
@click.option(
    "--set",
    "settings",
    metavar="FIELD=VALUE",
    multiple=True,
    help="Correct a field. An empty value is null; give parties= once for each party.",
)
@by_option
@note_option
@_db_option
def approve(record: str, settings: tuple[str, ...], by: str, note: str, db: str) -> None:
    """Store a queued record's draft, with your corrections."""
    from harness_lab.demos.extraction import decisions

    with _open_store(db) as store:
        decisions.approve(store, record, _corrections(settings), by=by, note=note)
    say(f"{record}: done")


def _corrections(settings: tuple[str, ...]) -> dict[str, Any]:
    corrections: dict[str, Any] = {}
    for setting in settings:
        field, equals, text = map(str.strip, setting.partition("="))
        if not equals:
            raise UsageError(f"--set takes FIELD=VALUE, not {setting!r}")
        value: Any = text or None
        if text and field == "parties":
            value = [*(corrections.get(field) or ()), text]
        elif text and field in ("amount", "exception"):
            value = _number(field, text)
        corrections[field] = value
    return corrections


def _number(field: str, text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise UsageError(f"{field} takes a plain number such as 1250.50, not {text!r}") from None


@command.command()
@_record_argument
@by_option
@note_option
@_db_option
def reject(record: str, by: str, note: str, db: str) -> None:
    """Take a record off the queue without storing it."""
    from harness_lab.demos.extraction import decisions

    with _open_store(db) as store:
        decisions.reject(store, record, by=by, note=note)
    say(f"{record}: rejected")


@command.command()
@click.argument("record", required=False)
@json_option
@_db_option
def audit(record: str | None, json_file: str | None, db: str) -> None:
    """Show what changed, when and why."""
    with _open_store(db) as store:
        entries = store.audit(record)
        if record and not entries:
            store.known_record(record)
    rows = [{**entry, "change": _change(entry["before"], entry["after"])} for entry in entries]
    columns = ("at", "batch", "record", "action", "actor", "change", "reason")
    list_rows("entries", rows, columns, json_file)


def _change(before: dict[str, Any] | None, after: dict[str, Any] | None) -> str:
    if before is None or after is None:
        return "row added" if after else "row removed" if before else ""
    changed = (name for name in after if before.get(name) != after[name])
    return ", ".join(f"{name}: {before.get(name)} -> {after[name]}" for name in changed)


@command.command()
@click.option("--batch", type=int, help="Default: the last one.")
@click.option("--force", is_flag=True, help="Give up later changes to the batch's records.")
@by_option
@_db_option
def rollback(batch: int | None, force: bool, by: str, db: str) -> None:
    """Restore a batch's records to the snapshot taken before it."""
    from harness_lab.demos.extraction.decisions import roll_back

    with _open_store(db) as store:
        done = roll_back(store, batch, by=by, force=force)
        say(f"Rolled back batch {done.batch}: {done.restored} records. {db} holds {_tally(store)}.")
    if done.overwritten:
        say(f"Later changes to {len(done.overwritten)} were given up; the audit log keeps them.")


@command.command()
@click.argument("count", type=click.IntRange(1, 1_000_000))
@click.option("--seed", type=int, default=0, show_default=True)
def generate(count: int, seed: int) -> None:
    """Print COUNT invented contract texts as JSON Lines, to try the job on."""
    from harness_lab.demos.extraction import generator

    for made in generator.generate(count, seed):
        click.echo(json.dumps({"id": made.id, "text": made.text}))
