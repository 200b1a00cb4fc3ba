"""Every part in which two values differ. Only the order of an object's keys is none."""

import math
from collections.abc import Iterator
from typing import Any

from harness_lab.analysis.compare.edits import may_be_drawn, without_drawn
from harness_lab.analysis.compare.pairing import is_in_order, left_over, pair_by, pair_nearest
from harness_lab.core.values.compare import ABSENT, Difference, same
from harness_lab.core.values.notation import read_text
from harness_lab.core.values.parts import embedded_json
from harness_lab.core.values.paths import Path
from harness_lab.core.values.plain import comparable_forms, text_key
from harness_lab.core.values.redaction import withhold_secrets_in
from harness_lab.recorder.secrets.names import is_secret_header

_DEEPEST = 128
# A sum in another order moves only these. A wider margin would hide whole seconds of a timestamp.
_LAST_BITS = 1e-15
_NOT_JSON = ("python", "yaml")


def changed_parts(old: Any, new: Any, path: Path = ()) -> Iterator[Difference]:
    """It looks inside data that is written as text. A list in another order is one difference."""
    if old is new or (old == new and (isinstance(old, str) or repr(old) == repr(new))):
        return
    old, new = comparable_forms(old, new)
    if len(path) >= _DEEPEST:
        yield Difference(path, old, new)
    elif isinstance(old, str) and isinstance(new, str):
        yield from _in_texts(old, new, path)
    elif isinstance(old, dict) and isinstance(new, dict):
        yield from _in_objects(old, new, path)
    elif isinstance(old, list) and isinstance(new, list) and not is_secret_header(old):
        yield from _in_lists(old, new, path)
    elif type(old) is type(new) is float and math.isfinite(old):
        if not math.isclose(old, new, rel_tol=_LAST_BITS):
            yield Difference(path, old, new)
    elif not same(old, new):
        yield Difference(path, old, new)


def _in_texts(old: str, new: str, path: Path) -> Iterator[Difference]:
    data: Any = embedded_json(old), embedded_json(new)
    if None in data and ":" in old and ":" in new:
        before, now = read_text(old), read_text(new)
        data = (before.data, now.data) if before.notation == now.notation in _NOT_JSON else (None,)
    inner = []
    if None not in data:
        # A field that is shown alone has lost the name that marks it as a secret.
        withhold_secrets_in([old, new, *data])
        inner = list(changed_parts(data[0], data[1], path))
    # A model reads the text, so the same data written otherwise is a difference too.
    yield from inner or ([Difference(path, old, new)] if old != new else [])


def _in_objects(old: dict[Any, Any], new: dict[Any, Any], path: Path) -> Iterator[Difference]:
    lost = [key for key in old if key not in new and may_be_drawn(str(key))]
    gained = [key for key in new if key not in old and may_be_drawn(str(key))]
    renamed = dict(zip(lost, gained, strict=False))
    for key in {**old, **new}:
        if key in renamed:
            yield Difference((*path, key), key, renamed[key])
            yield from changed_parts(old[key], new[renamed[key]], (*path, renamed[key]))
        elif key not in new or (key not in old and key not in gained[: len(renamed)]):
            yield Difference((*path, key), old.get(key, ABSENT), new.get(key, ABSENT))
        elif key in old:
            yield from changed_parts(old[key], new[key], (*path, key))


def _in_lists(old: list[Any], new: list[Any], path: Path) -> Iterator[Difference]:
    """One that is gone has its position in the old list."""
    before, now = (list(map(text_key, side)) for side in (old, new))
    twins = pair_by(before, now, [str, without_drawn])
    if len(old) == len(new) and sorted(before) != sorted(now):
        in_place = sum(
            without_drawn(a) == without_drawn(b) for a, b in zip(before, now, strict=True)
        )
        twins = twins if len(twins) > in_place else {at: at for at in range(len(new))}
    twins = pair_nearest(old, new, twins, lambda item: item, type)
    lost, gained = left_over(len(old), len(new), twins)
    if not (lost or gained or is_in_order(twins)):
        yield Difference(path, old, new)
    for at in range(max(len(old), len(new))):
        if at in twins:
            yield from changed_parts(old[twins[at]], new[at], (*path, at))
    yield from (Difference((*path, at), old[at], ABSENT) for at in lost)
    yield from (Difference((*path, at), ABSENT, new[at]) for at in gained)
