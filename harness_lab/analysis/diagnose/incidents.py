"""Groups the diagnoses of many cases into incidents, one for each cause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harness_lab.analysis.compare.incident import Example, Incident
from harness_lab.analysis.compare.incidents import MOST_EXAMPLES
from harness_lab.analysis.diagnose.cases import CaseReport
from harness_lab.analysis.diagnose.good_runs import RULE
from harness_lab.core.records.finding import Finding


def incidents_of(reports: Sequence[CaseReport], compared: Sequence[Incident]) -> list[Incident]:
    """The commonest first. `compared` has a better sentence for what a comparison found."""
    groups: dict[object, list[tuple[CaseReport, Finding]]] = defaultdict(list)
    for report in reports:
        if report.status == "fault" and (fault := report.first_fault):
            groups[fault.layer, fault.step, fault.check, fault.rule].append((report, fault))
    known = {(incident.layer, incident.step): incident for incident in compared}
    incidents = []
    for seen in sorted(groups.values(), key=len, reverse=True):
        report, fault = seen[0]
        examples = tuple(
            Example(r.case, f.expected, f.actual, f.call, field=r.field)
            for r, f in seen[:MOST_EXAMPLES]
        )
        where = fault.layer, fault.step, report.field
        incident = Incident(*where, fault.message, len(seen), len(reports), fault.source, examples)
        if fault.rule == RULE and (twin := known.get(where[:2])):
            incident = replace(twin, runs=len(seen), of=len(reports))
        incidents.append(incident)
    return incidents
