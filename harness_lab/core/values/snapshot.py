"""Copies of a value as it was at one moment.

Pickle is used in memory only, because it is several times faster than `deepcopy`.
"""

import io
import pickle
from collections.abc import Iterator
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from harness_lab.recorder.content import is_copied_in_parts

_ATOMS = frozenset({str, int, float, bool, bytes, type(None)})
_BLOCK = 2048
_CONTAINERS = (dict, list, tuple, set, frozenset, SimpleNamespace)


class Snapshot:
    """Holds a value's state. Parts that cannot be copied (clients, locks) are held by reference."""

    __slots__ = ("_original", "_state", "_uncopied")

    def __init__(self, value: Any) -> None:
        self._original = value
        self._uncopied: list[Any] | None = None
        self._state: bytes | list[bytes] | None = None
        if type(value) not in _ATOMS:
            try:
                self._state = pickle.dumps(value, 5)
            except Exception:
                self._copy_what_can_be(value)

    def _copy_what_can_be(self, value: Any) -> None:
        buffer = io.BytesIO()
        pickler = _PartialPickler(buffer)
        try:
            pickler.dump(value)
        except Exception:
            self._uncopied = [value]
        else:
            self._state, self._uncopied = buffer.getvalue(), pickler.uncopied

    def restore(self) -> Any:
        """A new copy on every call."""
        if self._state is None:
            return self._original
        try:
            if self._uncopied is None:
                return pickle.loads(_whole(self._state))
            return _PartialUnpickler(io.BytesIO(_whole(self._state)), self._uncopied).load()
        except Exception:
            # Some objects pickle and then refuse to load, such as SDK errors.
            self._state, self._uncopied = None, [self._original]
            return self._original

    def read(self) -> Any:
        """The value, for a caller that will not change it. It need not be a copy."""
        return self.restore()

    @property
    def faithful(self) -> bool:
        """False when the copy may have moved on with the original, as a used generator has."""
        if self._uncopied is None:
            return True
        return self._state is not None and not any(isinstance(p, Iterator) for p in self._uncopied)

    def identical_to(self, other: "Snapshot") -> bool:
        """A quick proof of equality. False proves nothing."""
        if type(other) is Shared:
            return other.identical_to(self)
        if self._uncopied is not None or other._uncopied is not None:
            return False
        if self._state is not None and other._state is not None:
            return _whole(self._state) == _whole(other._state)
        mine, theirs = self._original, other._original
        return self._state is other._state and type(mine) is type(theirs) and bool(mine == theirs)

    def share_with(self, earlier: "Snapshot") -> None:
        """Holds the bytes that an earlier snapshot has in the same place only once."""
        if type(state := self._state) is bytes and len(state) > 4 * _BLOCK:
            known = earlier._state if type(earlier._state) is list else []
            blocks = [state[at : at + _BLOCK] for at in range(0, len(state), _BLOCK)]
            shared = [old if old == new else new for old, new in zip(known, blocks, strict=False)]
            self._state = shared + blocks[len(shared) :]


class Held(Snapshot):
    """Gives out the value itself, where a snapshot gives a copy."""

    __slots__ = ()

    def __init__(self, value: Any) -> None:
        self._original, self._state, self._uncopied = value, None, None


class Shared(Held):
    """Of a value that nobody will change, so that only a caller of `restore` pays for a copy.

    The turns of a conversation can then all hold the same messages.
    """

    __slots__ = ()

    def restore(self) -> Any:
        return copy_of(self._original)

    def read(self) -> Any:
        return self._original

    def identical_to(self, other: Snapshot) -> bool:
        if type(other) is not Shared:
            return Snapshot(self._original).identical_to(other)
        return self._original is other._original or self.identical_to(Snapshot(other._original))


def _whole(state: bytes | list[bytes]) -> bytes:
    return state if isinstance(state, bytes) else b"".join(state)


def copy_of(value: Any) -> Any:
    return value if type(value) in _ATOMS else Snapshot(value).restore()


class _PartialPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, 5)
        self.uncopied: list[Any] = []

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) in _ATOMS or _can_enter(obj):
            return None
        self.uncopied.append(obj)
        return len(self.uncopied) - 1


class _PartialUnpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, uncopied: list[Any]) -> None:
        super().__init__(file)
        self._uncopied = uncopied

    def persistent_load(self, pid: int) -> Any:
        return self._uncopied[pid]


def _can_enter(obj: Any) -> bool:
    if isinstance(obj, type | FunctionType | ModuleType):
        return False
    try:
        if isinstance(obj, _CONTAINERS) or is_copied_in_parts(type(obj)):  # type: ignore[arg-type]
            obj.__reduce_ex__(5)
        else:
            pickle.dumps(obj, 5)
    except Exception:
        return False
    return True
