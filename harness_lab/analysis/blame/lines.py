"""The lines of a file, with its code told from its strings and comments."""

import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePath

WORD = re.compile(r"[^\W\d]\w*")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_IN_A_STRING = '"'


class Language(Enum):
    PYTHON = auto()
    JAVASCRIPT = auto()
    TEXT = auto()

    @classmethod
    def of(cls, name: str) -> "Language":
        suffix = PurePath(name).suffix
        if suffix in (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"):
            return cls.JAVASCRIPT
        return cls.PYTHON if suffix == ".py" else cls.TEXT


@dataclass(frozen=True, slots=True)
class Line:
    """`code` is as long as `text`, with quotes in the place of strings and no comments.

    `meaning` is the text without a comment at its end. It is empty for a line with no code.
    """

    number: int
    text: str
    code: str
    meaning: str
    is_plain_text: bool = False


def text_of(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def lines_of(text: str, language: Language) -> list[Line]:
    if language is Language.TEXT:
        return [Line(at, line, line, line, True) for at, line in enumerate(_LINE.findall(text), 1)]
    text = text.removeprefix("\ufeff")
    all_code, lines = _code_of(text, language), []
    for number, line in enumerate(_LINE.finditer(text), 1):
        code = all_code[line.start() : line.end()]
        lines.append(Line(number, line[0], code, line[0][: len(code.rstrip())]))
    return lines


_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*" """
_NO_CODE = {
    Language.PYTHON: re.compile(
        r"(?P<comment>\#[^\r\n]*) | (?:\b(?:(?P<template>[rR]?[fFtT][rR]?)|[rRbBuU]{1,2}))?"
        r"(?:'{3}(?:[^\\]|\\.)*?'{3} | \"{3}(?:[^\\]|\\.)*?\"{3} |" + _QUOTED + ")",
        re.VERBOSE | re.DOTALL,
    ),
    Language.JAVASCRIPT: re.compile(
        r"(?P<comment>//[^\r\n]* | /\*.*?\*/ | \A\#![^\r\n]*)"
        r"| (?P<template>`(?:\\. | \$\{(?:[^{}]|\{[^{}]*\})*\} | [^`\\])*+`)"
        r"| (?:(?<=[(,=:\[!&|?])|(?<=[(,=:\[!&|?>]\ )|(?<=return\ ))"
        r"  /(?:\\. | \[(?:\\.|[^\]\\\n])*\] | [^/\\\n\[])+/ |" + _QUOTED,
        re.VERBOSE | re.DOTALL,
    ),
}
_FIELDS = {
    Language.PYTHON: re.compile(r"\{\{|\{([^{}\n]*)\}"),
    Language.JAVASCRIPT: re.compile(r"\$\{((?:[^{}\n]|\{[^{}\n]*\})*)\}"),
}


def _code_of(text: str, language: Language) -> str:
    def hidden(found: re.Match[str]) -> str:
        if found["comment"]:
            return re.sub(r"[^\n]", " ", found[0])
        shown = list(_IN_A_STRING * len(found[0]))
        for field in _FIELDS[language].finditer(found[0]) if found["template"] else ():
            if field[1]:
                shown[field.start(1) : field.end(1)] = _code_of(field[1], language)
        return "".join(shown)

    return _NO_CODE[language].sub(hidden, text)


def joined(lines: Iterable[Line]) -> str:
    return "".join(line.text for line in lines)


def words_in(lines: Iterable[Line]) -> set[str]:
    return {word for line in lines for word in WORD.findall(line.meaning)}


def names_in(lines: Iterable[Line]) -> set[str]:
    return {name for line in lines for name in WORD.findall(line.code)} - _KEYWORDS


def variables_in(lines: Iterable[Line]) -> set[str]:
    """The names that are no attribute."""
    return {name for line in lines for name in _VARIABLE.findall(line.code)} - _KEYWORDS


_VARIABLE = re.compile(r"(?<![^.]\.)\b[^\W\d]\w*")
_KEYWORDS = {*keyword.kwlist, "const", "let", "var", "function", "export", "new", "this", "of"}
_BINDING = re.compile(
    r"""\b(?:def|function)\b(.*)
    | \b(?:class|as)\s+(\w+)
    | \b(?:for|lambda)\b(.*?)(?:\b(?:in|of)\b|[:=])
    | ^\s*([\w.,\s*{}\[\]]+?|\([\w,\s*]+\))\s*(?::[^=]+)?=(?![=>])
    | (?:^|[{,])\s*"?(\w+)"?\s*:
    | (\w+)\s*:=
    | ^\s*(\w+)\(\)\s*\{
    | ^\s*(?:from\s.*)?import\s(.*)
    | (\([^()]*\)|\w+)\s*=>""",
    re.VERBOSE,
)


def names_bound_in(lines: Iterable[Line]) -> set[str]:
    """By the look of each line, so it may only group experiments."""
    places = (found[found.lastindex or 0] for x in lines for found in _BINDING.finditer(x.code))
    return {name for place in places for name in WORD.findall(place)} - _KEYWORDS
