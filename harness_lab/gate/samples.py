"""What can be told where a sweep and its baseline did not draw the same trials."""

from harness_lab.engine.results import Results
from harness_lab.gate.baseline import Baseline, CellKey, Counts


def drew_otherwise(before: Baseline, now: Baseline) -> bool:
    """Whether `--max-trials` left out of one what the other has."""
    return before.options.get("drawn") != now.options.get("drawn")


def may_be_left_out(key: CellKey, results: Results) -> bool:
    """Whether the sample explains that a cell has no score."""
    left_out = results.extras.get("left_out")
    if left_out is None or key.mode not in results.modes:
        return False
    unscored = any(CellKey.of(trial) == key for trial in results.trials)
    return unscored or bool(left_out["cases_not_planned"]) or list(key[1:]) in left_out["cells"]


def cannot_be_part_of(old: Counts, new: Counts) -> bool:
    """A part of the same trials has no more misses of any kind than all of them had."""

    def misses(c: Counts) -> tuple[int, ...]:
        unnamed = c.scored - c.localized
        return unnamed, c.scored - c.detected, c.silent_wrong, c.hung, c.misblamed

    return any(now > then for now, then in zip(misses(new), misses(old), strict=True))
