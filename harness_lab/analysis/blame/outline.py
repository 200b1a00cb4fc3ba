"""Cuts source code into its units of meaning: imports, constants, functions and classes."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from harness_lab.analysis.blame.lines import WORD, Language, Line, bytes_of, joined, lines_of

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Kind(Enum):
    IMPORT = auto()
    VALUE = auto()
    FUNCTION = auto()
    CLASS = auto()
    OTHER = auto()


@dataclass(eq=False)
class Block:
    """A statement of a module or of a class. Each imported name is a block of its own.

    `lines` are those with code. `owner` is the qualified name of the class around it.
    """

    kind: Kind
    lines: list[Line]
    name: str | None = None
    owner: str = ""
    members: list["Block"] = field(default_factory=list)
    node: ast.stmt | None = None

    @property
    def qualified(self) -> str:
        return ".".join(filter(None, (self.owner, self.name)))

    @property
    def head(self) -> list[Line]:
        """The lines before its members."""
        if not self.members:
            return self.lines
        return [line for line in self.lines if line.number < self.members[0].lines[0].number]

    @property
    def tail(self) -> list[Line]:
        if not self.members:
            return []
        return [line for line in self.lines if line.number > self.members[-1].lines[-1].number]


def outline_of(lines: list[Line], language: Language) -> list[Block] | None:
    """None for plain text, and for code that we cannot read."""
    if language is Language.JAVASCRIPT:
        code = [line for line in lines if line.meaning]
        return list(_script_blocks(code, "")) if not depth_after(code) else None
    tree = parsed(joined(lines)) if language is Language.PYTHON else None
    return None if tree is None else list(_python_blocks(tree.body, lines, ""))


def flattened(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from flattened(block.members)


def parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(bytes_of(text))
    except (SyntaxError, ValueError, RecursionError):
        return None


def first_line_of(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _python_blocks(body: Sequence[ast.stmt], lines: list[Line], owner: str) -> Iterator[Block]:
    for nodes in _sharing_lines(body):
        node, span = nodes[0], lines[first_line_of(nodes[0]) - 1 : nodes[-1].end_lineno]
        own = [line for line in span if line.meaning]
        block = Block(Kind.OTHER, own, owner=owner, node=node if len(nodes) == 1 else None)
        match block.node:
            case ast.Import(names=names) | ast.ImportFrom(names=names) if not owner:
                yield from (_python_import(node, alias) for alias in names)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield replace(block, kind=Kind.FUNCTION, name=name)
            case ast.ClassDef(name=name, body=members):
                block = replace(block, kind=Kind.CLASS, name=name)
                if members[0].col_offset == indent_of(lines[members[0].lineno - 1]):
                    block.members = list(_python_blocks(members, lines, block.qualified))
                yield block
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                yield replace(block, kind=Kind.VALUE, name=name)
            case _:
                yield block


def _sharing_lines(body: Sequence[ast.stmt]) -> list[list[ast.stmt]]:
    groups: list[list[ast.stmt]] = []
    for node in body:
        if groups and groups[-1][-1].end_lineno == node.lineno:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _python_import(node: ast.stmt, alias: ast.alias) -> Block:
    alone: ast.stmt = ast.Import([alias])
    if isinstance(node, ast.ImportFrom):
        alone = ast.ImportFrom(node.module, [alias], node.level)
    name = None if alias.name == "*" else alias.asname or alias.name
    return _import(ast.unparse(alone), alias.lineno, name, Language.PYTHON)


def _import(text: str, number: int, name: str | None, language: Language) -> Block:
    (line,) = lines_of(f"{text}\n", language)
    return Block(Kind.IMPORT, [replace(line, number=number)], name)


def depth_after(lines: Iterable[Line]) -> int:
    """How many brackets they leave open."""
    return sum(sum(map(x.code.count, "([{")) - sum(map(x.code.count, ")]}")) for x in lines)


def indent_of(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())


_GOES_ON = re.compile(r"\s*([.?:+|&{]|(else|catch|finally)\b)")
_DECLARATION = re.compile(
    r"\s*(?:export\s+)?(?:default\s+)?(?:async\s+)?"
    r"(?P<word>function|class|const|let|var|interface|type|enum)[\s*]+(?P<name>\w+)"
)
_MEMBER = re.compile(r"\s*(?:\w+\s+)*[*#]?(?P<name>\w+)\s*(?P<word>\()?")
_ARROW = re.compile(r"[^=]*=\s*(async\s*)?(function\b|(\([^()]*\)|\w+)\s*(:[^=]+)?=>)")
_SEVERAL_NAMES = re.compile(
    r"(?P<before>import|export|const|let|var)\s*\{(?P<names>[\w\s,:]*)\}\s*"
    r"(?P<after>(from\s*|=\s*require\s*\(\s*)(\"[^\"]*\"|'[^']*')\)?);?"
)
_ONE_NAME = re.compile(r"import\s+(?:\*\s+as\s+)?(\w+)\s+from|\w+\s+(\w+)\s*=\s*require\b")


def _script_blocks(lines: list[Line], owner: str) -> Iterator[Block]:
    for own in _script_statements(lines):
        text = " ".join(line.meaning.strip() for line in own)
        if several := _SEVERAL_NAMES.fullmatch(text):
            for part in filter(None, map(str.strip, several["names"].split(","))):
                alone = f"{several['before']} {{ {part} }} {several['after']};"
                number = next((x for x in own if part in x.text), own[0]).number
                yield _import(alone, number, WORD.findall(part)[-1], Language.JAVASCRIPT)
        elif one := _ONE_NAME.match(text):
            yield Block(Kind.IMPORT, own, one[1] or one[2])
        elif found := (_MEMBER if owner else _DECLARATION).match(own[0].code):
            is_function = found["word"] in ("function", "(") or _ARROW.match(own[0].code)
            block = Block(Kind.FUNCTION if is_function else Kind.VALUE, own, found["name"], owner)
            if found["word"] == "class" and depth_after(own[:1]) == 1:
                block.kind = Kind.CLASS
                block.members = list(_script_blocks(own[1:-1], block.qualified))
            yield block
        else:
            yield Block(Kind.OTHER, own, owner=owner)


def _script_statements(lines: list[Line]) -> list[list[Line]]:
    statements: list[list[Line]] = []
    depth = 0
    for line in lines:
        last = statements[-1] if statements else None
        if last and (
            depth
            or not last[-1].code.endswith("\n")
            or indent_of(line) > indent_of(last[0])
            or _GOES_ON.match(line.code)
        ):
            last.append(line)
        else:
            statements.append([line])
        depth += depth_after([line])
    return statements


def function_at(blocks: Iterable[Block], number: int) -> str | None:
    """The qualified name of the innermost function or class around a line."""
    for block in blocks:
        is_around = block.lines[0].number <= number <= block.lines[-1].number
        if is_around and block.kind in (Kind.FUNCTION, Kind.CLASS):
            inner = (
                node.name
                for node in (ast.walk(block.node) if block.node and not block.members else ())
                if isinstance(node, FUNCTIONS) and node is not block.node
                if first_line_of(node) <= number <= (node.end_lineno or 0)
            )
            return function_at(block.members, number) or ".".join([block.qualified, *inner])
    return None
