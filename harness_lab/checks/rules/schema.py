"""A compiled JSON Schema, for contracts and learned rules alike."""

from typing import Any

import jsonschema_rs

from harness_lab.core.errors import UsageError
from harness_lab.core.records.objection import Objection
from harness_lab.core.values.describe import brief, shorten
from harness_lab.core.values.paths import Path, format_path
from harness_lab.core.values.plain import to_outline


class Schema:
    """A compiled JSON Schema that takes any Python value. It never fetches a remote `$ref`."""

    def __init__(self, schema: Any, source: str = "JSON Schema") -> None:
        if not isinstance(schema, dict | bool):
            raise UsageError(f"{source}: invalid schema: it must be a JSON object")
        try:
            self._validator = jsonschema_rs.validator_for(schema, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            where = format_path(tuple(getattr(error, "instance_path", ())))
            reason = shorten(getattr(error, "message", str(error)))
            raise UsageError(f"{source}: invalid schema at {where}: {reason}") from None

    def objection(self, value: Any, *_call_and_trace: object, at: Path = ()) -> Objection | None:
        """None where the value fits. `at` is where the value stands in a larger one."""
        try:
            try:
                self._validator.validate(value)
            except jsonschema_rs.ValidationError:
                raise
            except ValueError:
                # Not JSON data as it stands: a dataclass or a model, say.
                self._validator.validate(to_outline(value))
        except jsonschema_rs.ValidationError as error:
            path = (*at, *error.instance_path)
            return Objection.at(path, _keep_ending(error.message), actual=brief(error.instance))
        return None


def _keep_ending(message: str) -> str:
    """The validator quotes the whole value first and names the broken rule last."""
    if len(message) <= 200:
        return message
    rule = message[max(message.rfind(" is "), message.rfind(" has "), message.rfind(" does ")) :]
    return shorten(message, 100) + shorten(rule, 100)
