"""A source file: the places where it could slip, and its code with switches at those places.

A switch is `slip if switches.turn(file, place) else original`. So one function serves a step,
which gets the slip, and a reference that shares it, which does not, even at the same moment.
"""

import ast
import copy
import textwrap
import tokenize
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from harness_lab.sweep.faults.code.kinds import KINDS

# A constant that is replaced after compiling, so that no name is added to the user's module.
_SWITCHES = "\0harness-lab switches"
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_LEFT_ALONE = ("annotation", "returns", "decorator_list", "pattern", "format_spec", "type_params")
_MOST_DIFF_LINES = 6


class Mutant(NamedTuple):
    """One slip: which variant of a kind, at which place in a file."""

    file: str
    place: int
    kind: str
    variant: int
    name: str
    diff: str


class SourceSpan(NamedTuple):
    node: Any
    parent: ast.AST
    # The parent's field that holds the node.
    field: str


class Source:
    """The text of one file, as it was read."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        self._as_written = _by_key(self._compiled(self._parsed()))
        self.places = list(_places_in(self._parsed()))

    def slips_at(self, place: int, kind: str) -> list[ast.AST]:
        node, parent, _ = self.places[place]
        return list(KINDS[kind](node, parent))

    def mutant(self, place: int, kind: str, variant: int) -> Mutant:
        node = self.places[place].node
        where = f"{node.col_offset}/{node.end_lineno}/{node.end_col_offset}"
        mark = zlib.crc32(f"{where}/{ast.unparse(node)}/{kind}/{variant}".encode())
        name = f"{Path(self.file).name}:{node.lineno}:{mark & 0xFFFFFF:06x}"
        return Mutant(self.file, place, kind, variant, name, self._diff(place, kind, variant))

    def _diff(self, place: int, kind: str, variant: int) -> str:
        (node, parent, _), slip = self.places[place], self.slips_at(place, kind)[variant]
        # Columns count bytes.
        lines = [line.encode() for line in self.text.split("\n")[node.lineno - 1 : node.end_lineno]]
        head, tail = lines[0][: node.col_offset].decode(), lines[-1][node.end_col_offset :].decode()
        written = ast.unparse(slip)
        if isinstance(node, ast.BinOp) and isinstance(parent, ast.BinOp) and head[-1:] != "(":
            written = f"({written})"
        sides = {"-": b"\n".join(lines).decode(), "+": head + written + tail}
        shown = []
        for sign, text in sides.items():
            side = textwrap.dedent(text).splitlines()
            side[_MOST_DIFF_LINES:] = ["..."] * (len(side) > _MOST_DIFF_LINES)
            shown += [f"{sign} {line}" for line in side]
        return "\n".join(shown)

    def switched(self, switches: object, mutant: Mutant | None) -> dict[CodeType, CodeType]:
        """For each function's code as written, its code with a switch for the mutant, if any.

        Every loop also calls `switches.tick()`.
        """
        slips = {}
        tree = self._parsed()
        places = list(_places_in(tree))
        if mutant is not None:
            node, parent, _ = places[mutant.place]
            slips[mutant.place] = _apart(list(KINDS[mutant.kind](node, parent))[mutant.variant])
        return self._with_switches(tree, places, slips, switches)

    def probed(self, switches: object) -> dict[CodeType, CodeType]:
        """As `switched`, with a switch at every place. None of them may be turned."""
        tree = self._parsed()
        places = list(_places_in(tree))
        blanks = {
            at: ast.Pass() if isinstance(place.node, ast.stmt) else ast.Constant(None)
            for at, place in enumerate(places)
        }
        return self._with_switches(tree, places, blanks, switches)

    def _with_switches(
        self, tree: ast.Module, places: list[SourceSpan], slips: Mapping[int, Any], switches: object
    ) -> dict[CodeType, CodeType]:
        for at, slip in slips.items():
            node, parent, field = places[at]
            turn = _call("turn", self.file, at)
            switch: ast.AST = (
                ast.If(turn, [slip], [node])
                if isinstance(node, ast.stmt)
                else ast.IfExp(turn, slip, node)
            )
            ast.copy_location(switch, node)
            held = getattr(parent, field)
            if isinstance(held, list):
                held[held.index(node)] = switch
            else:
                setattr(parent, field, switch)
        for node in list(ast.walk(tree)):
            if isinstance(node, ast.While | ast.For | ast.AsyncFor):
                node.body.insert(0, ast.Expr(_call("tick")))
            elif isinstance(node, ast.comprehension):
                node.ifs = [_call("tick"), *node.ifs]
        code = _by_key(_bound(self._compiled(ast.fix_missing_locations(tree)), switches))
        return {old: code[key] for key, old in self._as_written.items() if key in code}

    def _parsed(self) -> ast.Module:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(self.text, self.file)

    def _compiled(self, tree: ast.Module) -> CodeType:
        with warnings.catch_warnings(action="ignore"):
            return compile(tree, self.file, "exec", dont_inherit=True)


def source_of(file: str) -> Source | None:
    """None where the file is gone, or is no Python."""
    try:
        with tokenize.open(file) as opened:
            return _source(file, opened.read())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None


@lru_cache(maxsize=4096)
def _source(file: str, text: str) -> Source:
    return Source(file, text)


def _places_in(parent: ast.AST, in_function: bool = False) -> Iterator[SourceSpan]:
    """Those inside the bodies of functions, in the order of the text."""
    for field, held in ast.iter_fields(parent):
        is_function = isinstance(parent, _FUNCTIONS)
        if field in _LEFT_ALONE or (is_function and field != "body"):
            continue
        for node in held if isinstance(held, list) else [held]:
            if not isinstance(node, ast.AST) or _is_docstring(node):
                continue
            is_target = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
            may_slip = (in_function or is_function) and not is_target
            if may_slip and any(next(kind(node, parent), None) for kind in KINDS.values()):
                yield SourceSpan(node, parent, field)
            yield from _places_in(node, in_function or is_function)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _apart(slip: ast.AST) -> ast.AST:
    """A copy whose lambdas `_by_key` does not mistake for those of the original."""
    slip = copy.deepcopy(slip)
    for node in ast.walk(slip):
        if isinstance(node, ast.Lambda):
            node.lineno = 0
    return slip


def _call(method: str, *arguments: str | int) -> ast.Call:
    function = ast.Attribute(ast.Constant(_SWITCHES), method, ast.Load())
    return ast.Call(function, [ast.Constant(each) for each in arguments], [])


def _bound(code: CodeType, switches: object) -> CodeType:
    def bind(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _bound(constant, switches)
        return switches if type(constant) is str and constant == _SWITCHES else constant

    return code.replace(co_consts=tuple(map(bind, code.co_consts)))


def _by_key(module: CodeType) -> dict[tuple[str, int, int], CodeType]:
    """Each function's code by its name, its line, and its turn among those that share both."""
    found, seen = {}, Counter[tuple[str, int]]()
    waiting = [module]
    while waiting:
        code = waiting.pop()
        seen[key := (code.co_qualname, code.co_firstlineno)] += 1
        found[*key, seen[key]] = code
        waiting += [each for each in code.co_consts if isinstance(each, CodeType)]
    return found
