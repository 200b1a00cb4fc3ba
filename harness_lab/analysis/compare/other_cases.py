"""Compares runs whose cases differ, as last week's logs and today's do."""

from collections.abc import Callable, Iterable, Sized

from harness_lab.analysis.compare.drift.causes import causes_in
from harness_lab.analysis.compare.drift.permutation import Units
from harness_lab.analysis.compare.drift.survey import Survey, describe
from harness_lab.analysis.compare.drift.wording import incident_of
from harness_lab.analysis.compare.incident import Incident
from harness_lab.core.records.run import Run


def incidents_between(
    good: Iterable[Run],
    new: Iterable[Run],
    *,
    group_by: str | None = None,
    ignored: frozenset[str] = frozenset(),
    progress: Callable[[int, int], None] | None = None,
) -> list[Incident] | None:
    """Causes first, or None where there are too few tasks to tell. No run is kept."""
    survey = Survey()
    total = sum(len(runs) for runs in (good, new) if isinstance(runs, Sized))
    for runs, is_new in ((good, False), (new, True)):
        for run in runs:
            survey.add(describe(run, group_by, ignored), new=is_new)
            if progress is not None:
                progress(len(survey.tasks), max(total, len(survey.tasks)))
    return incidents_in(survey)


def incidents_in(survey: Survey) -> list[Incident] | None:
    """As `incidents_between`, for runs that have been described."""
    units = Units(survey.tasks, survey.is_new)
    if not units.are_enough:
        return None
    return [incident_of(cause, survey) for cause in causes_in(survey, units)]
