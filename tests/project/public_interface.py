"""Lists the public interface. Run as a script, it writes the stored list again."""

import inspect
from importlib import import_module
from pathlib import Path

import click

from harness_lab.cli.main import main
from harness_lab.sweep.faults import catalogue

STORED = Path(__file__).with_name("public_interface.txt")
MODULES = ("harness_lab", "harness_lab.checks", "harness_lab.testing", "harness_lab.workflow")


def public_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}", getattr(module, name)


def members(cls):
    """Those that the project defines, and not what `tuple` or `Exception` brings."""
    for base in cls.__mro__:
        if base.__module__.startswith("harness_lab"):
            for name in [*vars(base), *vars(base).get("__annotations__", ())]:
                if not name.startswith("_"):
                    yield name, getattr(cls, name, None)


def parameters(name, function):
    """A line for each way to pass a parameter, and one if it may be left out."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return
    for position, each in enumerate(p for p in signature.parameters.values() if p.name != "self"):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}({'*' if each.kind is each.VAR_POSITIONAL else '**'})"
            continue
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name}(#{position} {each.name})"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name}({each.name}=)"
        if each.default is not each.empty:
            yield f"{name}({each.name} optional)"


def python_lines():
    for name, value in public_names():
        yield name
        if callable(value):
            yield from parameters(name, value)
        for member, held in members(value) if inspect.isclass(value) else ():
            yield f"{name}.{member}"
            if inspect.isroutine(held):
                yield from parameters(f"{name}.{member}", held)


def command_lines(command=main, name="harness-lab"):
    yield name
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield from (f"{name} #{position}" for position in range(len(arguments)))
    for option in (each for each in command.params if isinstance(each, click.Option)):
        for flag in option.opts + option.secondary_opts:
            yield f"{name} {flag}{'' if option.is_flag else ' VALUE'}"
            if not option.required:
                yield f"{name} {flag} optional"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            yield from command_lines(command.get_command(context, word), f"{name} {word}")


def current():
    operators = (f"operator {name}" for name in catalogue.operators())
    return {*python_lines(), *command_lines(), *operators}


def stored():
    return set(STORED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    STORED.write_text("\n".join(sorted(current())) + "\n", encoding="utf-8")
