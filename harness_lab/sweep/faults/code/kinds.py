"""The kinds of slip. Each gives what one piece of syntax could have been instead."""

import ast
import copy
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from harness_lab.sweep.faults.model import CODE, Operator

N = TypeVar("N", bound=ast.AST)
# From a node and its parent to the nodes that could stand in its place.
Kind = Callable[[ast.AST, ast.AST], Iterator[ast.AST]]

_OTHER_COMPARISONS: dict[type[ast.cmpop], tuple[type[ast.cmpop], ...]] = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}
_ALWAYS_DROPPABLE = ast.Expr | ast.AugAssign | ast.Raise | ast.Break | ast.Continue | ast.Delete


def _flip_comparison(node: ast.AST, _: ast.AST) -> Iterator[ast.AST]:
    """Turns a comparison round, or moves its boundary: < becomes > or <=."""
    if isinstance(node, ast.Compare):
        for at, comparison in enumerate(node.ops):
            for other in _OTHER_COMPARISONS[type(comparison)]:
                yield _with(node, ops=[*node.ops[:at], other(), *node.ops[at + 1 :]])


def _shift_number(node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    """Moves a whole number by one, or doubles or halves a fraction."""
    number: Any = node.value if isinstance(node, ast.Constant) else None
    if type(number) is int and not isinstance(parent, ast.Slice):
        yield from (ast.Constant(number + 1), ast.Constant(number - 1))
    elif type(number) is float:
        yield from map(ast.Constant, (number * 2, number / 2) if number else (1.0,))


def _shift_slice(node: ast.AST, _: ast.AST) -> Iterator[ast.AST]:
    """Moves one end of a slice by one."""
    if isinstance(node, ast.Slice):
        for end, bound in (("lower", node.lower), ("upper", node.upper)):
            for sign in (ast.Add, ast.Sub) if bound is not None else ():
                yield _with(node, **{end: ast.BinOp(bound, sign(), ast.Constant(1))})  # type: ignore[arg-type]
        if node.lower is None:
            yield _with(node, lower=ast.Constant(1))


def _drop_statement(node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    """Leaves out a call, an update, a raise, a break or an early return."""
    is_early_return = isinstance(node, ast.Return) and isinstance(parent, ast.If | ast.For)
    if isinstance(node, _ALWAYS_DROPPABLE) or is_early_return or _is_update(node, parent):
        yield ast.Pass()


def _is_update(node: ast.AST, parent: ast.AST) -> bool:
    """Without its only assignment a name is undefined, which any linter reports."""
    if not isinstance(node, ast.Assign):
        return False
    names = {target.id for target in node.targets if isinstance(target, ast.Name)}
    read = {part.id for part in ast.walk(node.value) if isinstance(part, ast.Name)}
    into_object = any(isinstance(target, ast.Attribute | ast.Subscript) for target in node.targets)
    only_branch = isinstance(parent, ast.If) and not parent.orelse
    return into_object or only_branch or bool(names & read)


def _drop_item(node: ast.AST, _: ast.AST) -> Iterator[ast.AST]:
    """Leaves an item out of a list, tuple, set or dict, or a keyword out of a call."""
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        yield from (_with(node, elts=rest) for rest in _each_left_out(node.elts))
    elif isinstance(node, ast.Dict):
        pairs = zip(_each_left_out(node.keys), _each_left_out(node.values), strict=True)
        yield from (_with(node, keys=keys, values=values) for keys, values in pairs)
    elif isinstance(node, ast.Call):
        yield from (_with(node, keywords=rest) for rest in _each_left_out(node.keywords))


def _drop_interpolation(node: ast.AST, _: ast.AST) -> Iterator[ast.AST]:
    """Leaves a value out of an f-string, or out of a call of `format`."""
    if isinstance(node, ast.JoinedStr):
        for part, rest in zip(node.values, _each_left_out(node.values), strict=True):
            if isinstance(part, ast.FormattedValue):
                yield _with(node, values=rest)
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "format":
        empty = ast.Constant("")
        for given in node.args:
            yield _with(node, args=[empty if each is given else each for each in node.args])
        for named in (each for each in node.keywords if each.arg is not None):
            blank = _with(named, value=empty)
            yield _with(node, keywords=[blank if k is named else k for k in node.keywords])


def _swap_operands(node: ast.AST, _: ast.AST) -> Iterator[ast.AST]:
    """Swaps the two sides of an operator, as in b - a."""
    if isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Mult | ast.BitAnd | ast.BitXor):
        yield _with(node, left=node.right, right=node.left)


def _swap_arguments(node: ast.AST, _: ast.AST) -> Iterator[ast.AST]:
    """Swaps two neighbouring arguments of a call."""
    if isinstance(node, ast.Call):
        args = node.args
        for at in range(len(args) - 1):
            yield _with(node, args=[*args[:at], args[at + 1], args[at], *args[at + 2 :]])


def _negate_condition(node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    """Negates the test of an if or while, a filter, a `not`, or True or False."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield node.operand
    elif isinstance(node, ast.Constant) and isinstance(node.value, bool):
        yield ast.Constant(not node.value)
    elif isinstance(node, ast.expr) and (
        node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ())
    ):
        yield ast.UnaryOp(ast.Not(), node)


def _with(node: N, **parts: Any) -> N:
    changed = copy.copy(node)
    vars(changed).update(parts)
    return changed


def _each_left_out(items: list[Any]) -> Iterator[list[Any]]:
    return (items[:at] + items[at + 1 :] for at in range(len(items)))


KINDS: dict[str, Kind] = {
    f"{CODE}.{kind.__name__[1:]}": kind
    for kind in (
        _flip_comparison,
        _shift_number,
        _shift_slice,
        _drop_statement,
        _drop_item,
        _drop_interpolation,
        _swap_operands,
        _swap_arguments,
        _negate_condition,
    )
}
# The slip is in the code, so they leave the output as it is.
OPERATORS = {name: Operator(name, CODE, lambda output, _: output) for name in KINDS}
