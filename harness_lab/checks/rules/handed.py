"""What a step had to work from: its arguments, and the outputs of the steps that it called."""

from typing import Annotated, Any

from pydantic import Field

from harness_lab.checks.rules.call_view import CallView, as_rules_see
from harness_lab.core.records.trace import calls_around
from harness_lab.core.values.paths import format_path

# As `input[0]`, `input.rows` or `output of search`.
Handed = Annotated[str, Field(pattern=r"^(input[.\[]|output of ).+")]


def handed_to(view: CallView) -> dict[str, Any]:
    """Each value by its name in a rule. Of a step that was called often, the last output."""
    handed = {"input" + format_path((key,))[1:]: value for key, value in view.input.items()}
    for call in calls_around(view.call, view.trace):
        if call.parent is view.call and call.succeeded:
            handed[f"output of {call.step}"] = as_rules_see(call.output)
    return handed
