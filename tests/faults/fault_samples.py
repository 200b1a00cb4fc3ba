"""Values of every kind that operators must reach into, and a way to apply one."""

import enum
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from harness_lab.core.records.step import Step
from harness_lab.core.values.paths import parse_path
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.sweep.faults.catalogue import operator_named
from harness_lab.sweep.faults.damage import apply_operator
from harness_lab.sweep.faults.model import FaultContext


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


@dataclass(frozen=True)
class Box:
    label: str
    content: Any


class Parcel(BaseModel):
    weight: float
    content: Any


class Pair(NamedTuple):
    left: Any
    right: Any


def damaged(name, value, *, seed=1, path=None, args=(), earlier=(), rejects=None, magnitude=None):
    """None where the operator has nothing to act on."""
    step = Step("tool", "step", print, False, rejects=rejects)
    context = FaultContext(step, seed, args, {}, [Snapshot(old) for old in earlier], (), magnitude)
    return apply_operator(
        operator_named(name), value, context, None if path is None else parse_path(path)
    )


def openai_chat(turns):
    """`turns` gives the number of parallel calls in each."""
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Stock?"}]
    for turn, calls in enumerate(turns):
        ids = [f"c{turn}{call}" for call in range(calls)]
        function = {"name": "stock", "arguments": json.dumps({"shelf": turn})}
        asked = [{"id": id_, "type": "function", "function": function} for id_ in ids]
        messages.append({"role": "assistant", "content": None, "tool_calls": asked})
        messages += [{"role": "tool", "tool_call_id": id_, "content": f"{id_} ok"} for id_ in ids]
    return messages


def anthropic_chat(turns):
    messages = [{"role": "user", "content": [{"type": "text", "text": "Stock?"}]}]
    for turn, calls in enumerate(turns):
        ids = [f"c{turn}{call}" for call in range(calls)]
        uses = [{"type": "tool_use", "id": id_, "name": "stock", "input": {}} for id_ in ids]
        results = [{"type": "tool_result", "tool_use_id": i, "content": f"{i} ok"} for i in ids]
        messages += [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    return {"system": "Be brief.", "messages": messages}


def responses_chat(turns):
    items = [{"role": "user", "content": "Stock?"}]
    for turn, calls in enumerate(turns):
        ids = [f"c{turn}{call}" for call in range(calls)]
        items += [
            {"type": "function_call", "call_id": i, "name": "stock", "arguments": "{}"} for i in ids
        ]
        items += [{"type": "function_call_output", "call_id": i, "output": f"{i} ok"} for i in ids]
    return {"instructions": "Be brief.", "input": items}


def langchain_chat(turns):
    from langchain_core.messages import convert_to_messages

    return {"messages": convert_to_messages(openai_chat(turns))}
