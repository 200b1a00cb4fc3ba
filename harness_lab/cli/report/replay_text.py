"""What `replay` says beside a comparison."""

from harness_lab.adapters.replay.running import Replayed
from harness_lab.analysis.compare.comparison import Comparison
from harness_lab.analysis.replay.cases import Case
from harness_lab.analysis.replay.gate import REPLAYS_OF_AN_UPDATE, Gate
from harness_lab.cli.report.incident_text import headline, part_title, set_aside_line
from harness_lab.cli.report.screen import Listing, Part, Row, next_step, screen
from harness_lab.core.values.describe import counted
from harness_lab.core.values.paths import format_path

_MOST_LISTED = 8
_LAST_LINES = 3


def update_report(gate: Gate, result: Comparison, *, verbose: bool) -> list[str]:
    """What is now expected, what was taken in with it, and what varies by itself."""
    runs = counted(result.counts["new"], "run")
    taken = [[f"  {headline(incident)}"] for incident in result.incidents]
    places = dict.fromkeys(
        f"  {part_title(p.step, format_path(p.shape))}" for p in gate.expected.variation.places
    )
    left = [[f"  {set_aside_line(row)}"] for row in result.not_judged if row.reason == "no_match"]
    parts: list[Part] = [
        *_renewal(gate),
        f"Wrote {gate.path}: {runs}, replayed {REPLAYS_OF_AN_UPDATE} times.",
        Listing("change", taken, _MOST_LISTED, ["", "These changes are now expected:"], vital=True),
        Listing(
            "place",
            [[Row(each)] for each in places],
            _MOST_LISTED,
            ["", "These vary by themselves:"],
        ),
        Listing(
            "difference",
            left,
            _MOST_LISTED,
            ["", "Only the model can settle these; give --live:"],
            vital=True,
        ),
        *next_step("commit it with the recording, and have CI run this command without --update"),
    ]
    return screen(parts, verbose=verbose)


def _renewal(gate: Gate) -> list[str]:
    if gate.live_calls is None:
        return []
    if not gate.live_calls:
        return ["No conversation departed from the recording, so the model was not asked."]
    return [f"Renewed {gate.source} with {counted(gate.live_calls, 'call')} of the model."]


def case_report(case: Case, path: str, *, is_last: bool) -> list[str]:
    calls = counted(len(case.run.placed), "call")
    lines = [f"Wrote {path}: {case.title}, with {calls} of the model."]
    if is_last:
        lines.append("Secrets are redacted, but not personal data. --redact takes out more.")
        lines += next_step(f"replay it in a test, with @pytest.mark.harness_lab_replay({path!r})")
    return lines


def last_errors(replayed: Replayed) -> list[str]:
    """For a command that failed, and whose own words may say why."""
    end = replayed.recording.end
    lines = replayed.errors.strip().splitlines()[-_LAST_LINES:] if end and end.exit else []
    return (
        ["", "The command's last errors:", *(Row(f"  {line}") for line in lines)] if lines else []
    )
