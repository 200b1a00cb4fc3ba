"""What the commands of the three working harnesses share."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.options import F, stacked
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import shorten

if TYPE_CHECKING:
    from harness_lab.workflow.chat import ChatModel

_WIDEST_CELL = 160

model_options = stacked(
    click.option(
        "--model-url",
        metavar="URL",
        help="An OpenAI-compatible server, as in http://127.0.0.1:8080/v1. Its key is read from "
        "HARNESS_LAB_API_KEY. Default: a scripted model, offline.",
    ),
    click.option("--model", "model_name", metavar="NAME", help="The model's name on that server."),
    click.option(
        "--model-option",
        "model_settings",
        metavar="KEY=JSON",
        multiple=True,
        help="Set a key of every request, as in max_tokens=400; temperature=null leaves one out.",
    ),
)
by_option = click.option("--by", default="operator", show_default=True, help="Who, for the log.")
note_option = click.option("--note", default="", help="Why, for the log.")


def db_option(default: str) -> Callable[[F], F]:
    return click.option(
        "--db", metavar="FILE", default=default, show_default=True, help="The SQLite database."
    )


def chosen_model(
    model_url: str | None = None, model_name: str | None = None, model_settings: Sequence[str] = ()
) -> "ChatModel | None":
    from harness_lab.workflow.chat import ChatModel

    if model_url is not None:
        options = dict(map(_request_option, model_settings))
        return ChatModel(model_url, model_name or "default", options=options)
    if model_name is not None or model_settings:
        raise UsageError("a model's name or option needs --model-url; there is no default server")
    return None


def _request_option(setting: str) -> tuple[str, Any]:
    key, _, value = setting.partition("=")
    try:
        return key, json.loads(value)
    except ValueError:
        raise UsageError(f"--model-option takes KEY=JSON, not {setting!r}") from None


def say(*lines: str) -> None:
    from harness_lab.cli.report.terminal import show

    show(lines)


def list_rows(
    what: str,
    rows: Sequence[Mapping[str, Any]],
    columns: Iterable[str],
    json_file: str | None = None,
) -> None:
    """A table of some columns on the terminal, and every column, uncut, in the JSON file."""
    from harness_lab.cli.report.terminal import table
    from harness_lab.core.files.writing import write_json

    header = list(columns)
    cells = ([_cell(row[column]) for column in header] for row in rows)
    say(*(table(header, cells, indent="") if rows else [f"No {what}."]))
    if json_file:
        write_json(json_file, {"format": 1, what: iter(rows)})


def _cell(value: Any) -> str:
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return "-" if value in (None, "") else shorten(str(value), _WIDEST_CELL)
