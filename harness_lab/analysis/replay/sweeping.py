"""Opens a recording and its command as a bench."""

from collections.abc import Sequence

from harness_lab.adapters.command_bench.harness import bench_of
from harness_lab.adapters.command_bench.program import Program
from harness_lab.analysis.replay.gate import Gate
from harness_lab.core.files.writing import FilePath
from harness_lab.sweep.bench import Bench


def recorded_bench(path: FilePath, command: Sequence[str], *, forks: bool = True) -> Bench:
    """It is served as `replay` serves it. Without `forks`, each trial is a new process."""
    gate = Gate(path, command)
    return bench_of(Program(gate.replay, gate.expected.paced, forks=forks))
