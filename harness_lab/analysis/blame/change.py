"""Some changed files, cut into edits and weighed by what ran."""

from collections.abc import Collection, Sequence

from harness_lab.analysis.blame.culprit import Culprit
from harness_lab.analysis.blame.edits import Edit
from harness_lab.analysis.blame.grouping import by_unit
from harness_lab.analysis.blame.likelihood import RAN, Likelihood, WhatRan
from harness_lab.analysis.blame.mixing import Mixer
from harness_lab.analysis.blame.naming import Naming
from harness_lab.analysis.blame.reach import Reach
from harness_lab.analysis.blame.sources import ChangedFile, Source
from harness_lab.analysis.compare.incident import Incident

MOST_SUSPECTS = 4


class Change:
    def __init__(
        self, sources: Sequence[Source], reach: Reach, *, as_written: bool = False
    ) -> None:
        def is_worth_cutting(file: ChangedFile) -> bool:
            return file.package is None or reach.may_have_used(file.path)

        files = [file for source in sources for file in source.files]
        self.mixer = Mixer(files, is_worth_cutting, as_written=as_written)
        self.ran = WhatRan(self.mixer, reach)
        self.naming = Naming(self.mixer, self.ran)

    def likeliest(self, incident: Incident, among: Collection[Edit]) -> list[Culprit]:
        """What is left of a search that could not finish."""
        likelihood = Likelihood(self.ran, incident)
        units = by_unit([edit for edit in self.mixer.edits if edit in among])
        units = [own for own in units if likelihood(own) >= RAN] or units
        units.sort(key=likelihood, reverse=True)
        return self.naming.suspects([edit for own in units[:MOST_SUSPECTS] for edit in own])
