"""Loads the user's source with a switch at each place where a sweep may have it slip.

A switch is `slip if turn(name) else original`. The files stay as they are, and so do line numbers.
"""

import ast
import atexit
import builtins
import os
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from .effects.stack import is_users
from .trials import EARLY, Trials

_TURN = "__harness_lab_turn__"


class Switches:
    """The plan names the `slip` to make. One that `probes` asks for each that is reached."""

    def __init__(self, trials: Trials, step_here: Callable[[], str | None]) -> None:
        self._trials, self._step_here = trials, step_here
        self._told: set[str] = set()
        self._turns = 0
        setattr(builtins, _TURN, self._turn)
        atexit.register(
            lambda: trials.plan.get("probes") and trials.ask("turns", count=self._turns)
        )
        plain = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            return self._switched(loader.path) or plain(loader, name)

        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "cpython.run_file" and (code := self._switched(arguments[0])):
                _run_as_the_script(code)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        hear.__cantrace__ = True  # type: ignore[attr-defined]
        sys.addaudithook(hear)

    def _turn(self, slip: str) -> bool:
        trials = self._trials
        trials.park_if_at(EARLY)
        self._turns += 1
        if self._turns > trials.plan.get("most_turns", self._turns):
            trials.ask("ran_away")
        is_turned = slip == trials.plan.get("slip")
        if (is_turned or "probes" in trials.plan) and slip not in self._told:
            self._told.add(slip)
            trials.ask("reached", slip=slip, step=self._step_here(), begun=trials.begun)
        return is_turned

    def _switched(self, file: str) -> CodeType | None:
        """None for a file to load as it is."""
        file = os.path.abspath(file)
        if not is_users(file) or not (slips := self._trials.ask("slips", file=file)):
            return None
        try:
            with open(file, "rb") as source, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = _Switching(slips).visit(ast.parse(source.read(), file))
                return compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)
        except (OSError, SyntaxError, RecursionError):
            return None


def _run_as_the_script(code: CodeType) -> None:
    """Python offers no loader for a script, only word that it is about to run one."""
    main = vars(sys.modules["__main__"])
    loader = SourceFileLoader("__main__", code.co_filename)
    main.update(__file__=code.co_filename, __cached__=None, __loader__=loader)
    exec(code, main)  # noqa: S102
    raise SystemExit


def position_of(node: ast.AST) -> str:
    """Names a node alike in two parses of one file."""
    ends = (getattr(node, name, None) for name in node._attributes)
    return f"{type(node).__name__} {' '.join(map(str, ends))}"


class _Switching(ast.NodeTransformer):
    """`slips` has, for each position, the name and the source of each slip."""

    def __init__(self, slips: dict[str, list[tuple[str, str]]]) -> None:
        self._slips = slips

    def visit(self, node: ast.AST) -> Any:
        slips = self._slips.pop(position_of(node), ())
        switched: Any = self.generic_visit(node)
        for name, source in slips:
            turn = ast.Call(ast.Name(_TURN, ast.Load()), [ast.Constant(name)], [])
            slip = _parsed_like(node, source)
            for part in ast.walk(slip):
                ast.copy_location(part, node)
            if isinstance(node, ast.stmt):
                switched = ast.If(turn, [slip], [switched])
            else:
                switched = ast.IfExp(turn, slip, switched)
            ast.copy_location(switched, node)
        return switched


def _parsed_like(node: ast.AST, source: str) -> Any:
    if isinstance(node, ast.stmt):
        return ast.parse(source).body[0]
    # Only a subscript can hold a slice, and also any other expression.
    subscript: Any = ast.parse(f"_[{source}]", mode="eval").body
    return subscript.slice
