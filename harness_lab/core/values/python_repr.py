"""Reads what Python prints for a container or a record. Nothing in it is evaluated."""

import ast
import datetime
import json
import re
from typing import Any

_START = re.compile(r"\s*(?:[\[{(]|(?:[A-Z]\w*|namespace)\(\w+=)")
_STRING = r"""'(?:[^'\\\n]|\\[\\'"abfnrtvxuU0])*+'|"(?:[^"\\\n]|\\[\\'"abfnrtvxuU0])*+\""""
_PIECE = re.compile(
    rf"(?P<string>{_STRING})"
    rf"|<\w[\w.|]*+: (?P<member>{_STRING}|-?[\d.]++)>"
    r"|<(?P<object>[\w.]++)[^<>\n]{0,200}+>"
    # The compiler would print a warning about these, or they are no repr.
    r"""|(?P<refused>['"#\\]|\d\.?(?:and|else|for|i[fns]|not|or))"""
)
_CLOCKS: dict[str, Any] = {
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
}


def parse_repr(text: str) -> dict[str, Any] | list[Any] | None:
    """The JSON data that `text` is the repr of. Dates become ISO text, and enums their values."""
    if not _START.match(text) or not text.rstrip().endswith(("]", "}", ")")):
        return None
    try:
        data = _data(ast.parse(_PIECE.sub(_as_literal, text.strip()), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        return None
    return data if isinstance(data, dict | list) else None


def _as_literal(piece: re.Match[str]) -> str:
    if piece["refused"]:
        raise ValueError("not a repr")
    return piece["string"] or piece["member"] or f"'<{piece['object']}>'"


def _data(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=bytes(raw)):
            return raw.decode(errors="backslashreplace")
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
        case ast.List() | ast.Tuple() | ast.Set():
            return [_data(item) for item in node.elts]
        case ast.Dict():
            return {_key(_data(k)): _data(v) for k, v in zip(node.keys, node.values, strict=True)}
        case ast.UnaryOp(op=ast.USub()):
            return -_data(node.operand)
        case ast.Name(id="nan" | "inf"):
            return float(node.id)
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return _constructed(name, node)
    raise ValueError("not a repr")


def _key(key: Any) -> str:
    return key if isinstance(key, str) else json.dumps(key)


def _constructed(name: str, call: ast.Call) -> Any:
    if name == "defaultdict" and call.args:
        return _data(call.args[-1])
    given = [_data(argument) for argument in call.args]
    if name in _CLOCKS:
        return _CLOCKS[name](*given).isoformat()
    if name == "Decimal":
        return float(*given)
    if name == "OrderedDict":
        return {_key(key): part for key, part in dict(*given).items()}
    if call.keywords:
        named = {str(keyword.arg): _data(keyword.value) for keyword in call.keywords}
        return {**{str(position): part for position, part in enumerate(given)}, **named}
    return given[0] if len(given) == 1 else given
