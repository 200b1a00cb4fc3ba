"""Tells whether a call is one that only a failure could have led to.

It follows the jumps of the function that caught the error, so it does not matter how that function
is written: `return ask(h)`, `r = ask(h); return r` and a `break` are all the same to it.
"""

import dis
import sys
import traceback
from functools import lru_cache
from types import CodeType

_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))
_NEVER_GO_ON = frozenset(
    (
        *("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"),
        *("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"),
    )
)
_AWAITING = ("SEND", "YIELD_VALUE", "RESUME", "JUMP_BACKWARD_NO_INTERRUPT", "END_SEND")
_PASSING_ON = ("END_SEND", "POP_TOP", "POP_EXCEPT", "SWAP", "NOP", *_NEVER_GO_ON)


def error_in_hand(last: BaseException) -> BaseException | None:
    """The exception that the caller is handling, or `last` if success would not have led here."""
    if (handled := sys.exception()) is not None or (caught := last.__traceback__) is None:
        return handled
    frame = caught.tb_frame
    if frame.f_lasti in _reached_by_success(frame.f_code, caught.tb_lasti):
        return None
    return last if any(live is frame for live, _ in traceback.walk_stack(None)) else None


@lru_cache(maxsize=256)
def _reached_by_success(code: CodeType, failed_at: int) -> frozenset[int]:
    """The offsets that could have run, had the instruction at `failed_at` not raised."""
    instructions = list(dis.get_instructions(code))
    ends = [*(each.offset for each in instructions[1:]), len(code.co_code)]
    # A frame may point into the caches that follow an instruction.
    index_at = {
        offset: index
        for index, each in enumerate(instructions)
        for offset in range(each.offset, ends[index])
    }

    def following(index: int) -> list[int]:
        each = instructions[index]
        goes_on = each.opname not in _NEVER_GO_ON and index + 1 < len(instructions)
        jumped_to = [index_at[each.argval]] if each.opcode in _JUMPS else []
        return [index + 1, *jumped_to] if goes_on else jumped_to

    # An `await` loops on the spot until it has its result, which is not to reach the call again.
    start = index_at[failed_at]
    while instructions[start].opname in _AWAITING:
        start += 1
    waiting = [start] if start != index_at[failed_at] else following(start)
    reached: set[int] = set()
    while waiting:
        if (index := waiting.pop()) not in reached:
            reached.add(index)
            waiting += following(index)
    # The compiler copies some code, such as a `finally` block. Copies share their source position.
    # What merely drops or returns a call's value may be placed where the call is.
    places = {
        instructions[index].positions
        for index in reached
        if instructions[index].opname not in _PASSING_ON
    }
    return frozenset(
        at for at, index in index_at.items() if instructions[index].positions in places
    )
