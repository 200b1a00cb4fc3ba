"""What the user calls the agent behind each step of a recording."""

from collections import defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target


def agent_names(target: "Target") -> dict[str, str]:
    """By step, and by the prefix of a side call's steps. Empty for a single agent, or a bench."""
    if not target.command:
        return {}
    from harness_lab.adapters.watching.runs import stored_runs

    seen: dict[str, set[str]] = defaultdict(set)
    for run in stored_runs(target.log()):
        for call in run.trace:
            if call.recorded and call.recorded.agent:
                seen[call.name.agent or call.step].add(call.recorded.agent)
    if len(set().union(*seen.values())) < 2:
        return {}
    return {key: names.pop() for key, names in seen.items() if len(names) == 1}
