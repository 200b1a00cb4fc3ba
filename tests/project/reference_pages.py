"""Makes the API and command pages from docstrings and help. Run as a script, it saves them."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import click

from harness_lab.cli.main import main

MODULES = ("harness_lab", "harness_lab.checks", "harness_lab.testing", "harness_lab.workflow")
FOLDER = Path(__file__).resolve().parents[2] / "docs" / "reference"
MADE_BY = "<!-- Made by tests/project/reference_pages.py. Edit the {}, not this page. -->"
PARAMETER = re.compile(r"^([a-z_]+(?:, [a-z_]+)*):", re.M)


def prose(text):
    for paragraph in inspect.cleandoc(text).split("\n\n"):
        # Click's mark for a paragraph that keeps its line breaks.
        if paragraph.startswith("\b"):
            yield f"```text{paragraph[1:]}\n```"
        elif PARAMETER.match(paragraph):
            yield PARAMETER.sub(r"- `\1`:", escaped(paragraph))
        else:
            yield escaped(paragraph)


def escaped(text):
    """Markdown takes `<name>` outside of code for a tag, and hides it."""
    return re.sub(r"(`[^`]*`)|<", lambda found: found[1] or "&lt;", text)


class Shown(str):
    __repr__ = str.__str__


def call_of(name, value):
    """Without annotations, which are in the source and would treble the length."""
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return name
    parameters = [
        each.replace(annotation=each.empty, default=default_of(each))
        for each in signature.parameters.values()
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    ]
    return f"{name}{inspect.Signature(parameters)}"


def default_of(parameter):
    default = parameter.default
    is_plain = default is parameter.empty or isinstance(default, str | float | int | tuple | None)
    return default if is_plain else Shown("...")


def members_of(cls):
    """The documented methods and properties that the project defines."""
    for base in cls.__mro__:
        for name, held in vars(base).items() if base.__module__.startswith("harness_lab") else ():
            member = getattr(held, "__func__", held)
            is_method = inspect.isfunction(member)
            if name[0] != "_" and (is_method or isinstance(member, property)) and member.__doc__:
                yield call_of(name, member) if is_method else name, member.__doc__


def api_page():
    yield from ("# Python API", MADE_BY.format("docstrings"))
    yield "These names are public, and keep working in later releases. Other modules may change."
    for module in map(import_module, MODULES):
        yield f"## {module.__name__}"
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            yield from (f"### {name}", f"`{call_of(name, value)}`", *prose(value.__doc__))
            for call, doc in dict(members_of(value) if inspect.isclass(value) else ()).items():
                summary, *details = prose(doc)
                yield from (f"`{name}.{call}`: {summary}", *details)


def command_sections(command, context, described):
    """An option is described under the first command that has it."""
    yield f"## {context.command_path}"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
    yield from prose(command.help)
    own, shared = [], {}
    options = [each for each in command.params if isinstance(each, click.Option)]
    for record in filter(None, (each.get_help_record(context) for each in options)):
        if (first := described.setdefault(record, context.command_path)) == context.command_path:
            own.append(f"- `{record[0]}`: {escaped(record[1])}")
        else:
            shared.setdefault(first, []).append(f"`{record[0].split(', ')[-1].split()[0]}`")
    for first, flags in shared.items():
        link = f"[{first.partition(' ')[2]}](#{first.replace(' ', '-')})"
        own.append(f"- As for {link}: {', '.join(flags)}")
    if own:
        yield "\n".join(own)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        inner = command.get_command(context, name)
        yield from command_sections(inner, click.Context(inner, context, name), described)


def commands_page():
    yield from ("# Commands", MADE_BY.format("commands' help"))
    # click keeps the help option of the first context that it is shown, for later tests too.
    context = click.Context(main, info_name="harness-lab", **main.context_settings)
    yield from command_sections(main, context, {})


PAGES = {"api.md": api_page, "commands.md": commands_page}


def text_of(page):
    return "\n\n".join(PAGES[page]()) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (FOLDER / page).write_text(text_of(page), encoding="utf-8")
