"""The search, against made-up changes whose guilty parts are known."""

from math import ceil, log2

from hypothesis import given
from hypothesis import strategies as st

from harness_lab.analysis.blame.search import Level, Outcome, OutOfBudget, Search


class Bench:
    """`shows` and `is_broken` are given the parts that are undone."""

    def __init__(self, shows, is_broken=lambda _: False, workers=1, budget=10_000):
        self._shows, self._is_broken, self._budget = shows, is_broken, budget
        self.workers, self.seen = workers, {}

    def run(self, mixes):
        for mix in mixes:
            if mix not in self.seen and len(self.seen) == self._budget:
                raise OutOfBudget
            outcome = Outcome.PRESENT if self._shows(mix) else Outcome.GONE
            self.seen[mix] = Outcome.CANNOT_TELL if self._is_broken(mix) else outcome
        return [self.seen[mix] for mix in mixes]

    def known(self):
        return dict(self.seen)


def in_fours(parts):
    return [[part for part in parts if part // 4 == at] for at in {part // 4 for part in parts}]


def singly(parts):
    return [[part] for part in parts]


def found_by(bench, count, likelihood=len):
    return Search(range(count), [Level(in_fours), Level(singly)], likelihood, bench).finding()


@st.composite
def changes(draw, guilty):
    count = draw(st.integers(guilty, 60))
    return count, draw(st.frozensets(st.integers(0, count - 1), min_size=guilty, max_size=guilty))


@given(changes(1))
def test_one_guilty_part_takes_a_run_for_each_halving(change):
    count, guilty = change
    bench = Bench(guilty.isdisjoint)

    found = found_by(bench, count)

    assert (found.guilty, found.partners, found.context) == (guilty, set(), set())
    assert found.is_proved and found.is_smallest
    assert len(bench.seen) <= ceil(log2(count)) + 4


@given(changes(3), st.integers(1, 4))
def test_parts_that_each_cause_it_are_all_guilty(change, workers):
    count, guilty = change

    found = found_by(Bench(lambda undone: not guilty <= undone, workers=workers), count)

    assert (found.guilty, found.partners) == (guilty, set())


@given(changes(3), st.integers(1, 4))
def test_parts_that_cause_it_together_are_all_named(change, workers):
    count, needed = change

    found = found_by(Bench(needed.isdisjoint, workers=workers), count)

    assert len(found.guilty) == 1
    assert found.guilty | found.partners == needed


@given(changes(1), st.data())
def test_broken_mixes_never_clear_the_guilty_part(change, data):
    count, guilty = change
    parts = st.integers(0, count - 1)
    ties = data.draw(st.lists(st.tuples(parts, parts), max_size=5))
    bench = Bench(
        guilty.isdisjoint, lambda undone: any((a in undone) != (b in undone) for a, b in ties)
    )

    found = found_by(bench, count)

    assert guilty <= found.guilty
    assert bench.seen[found.guilty | found.context] is Outcome.GONE


@given(changes(1), st.integers(0, 6))
def test_a_search_that_is_cut_short_claims_no_more_than_it_saw(change, budget):
    count, guilty = change
    bench = Bench(guilty.isdisjoint, budget=budget)

    found = found_by(bench, count)

    assert guilty <= found.guilty
    assert found.guilty == guilty or not found.is_smallest
    assert found.is_proved == (bench.seen.get(found.guilty | found.context) is Outcome.GONE)


@given(changes(1), changes(1))
def test_a_wrong_guess_costs_runs_and_changes_no_answer(change, other):
    (count, guilty), (_, guessed) = change, other

    found = found_by(Bench(guilty.isdisjoint), count, lambda g: len(g) + 1000 * len(guessed & {*g}))

    assert found.guilty == guilty


def test_nothing_is_proved_where_no_mix_ends_the_incident():
    assert not found_by(Bench(lambda _: True), 9).is_proved


@given(changes(1), st.lists(st.integers(0, 59), max_size=3))
def test_a_wrong_hunch_clears_no_guilty_part(change, wrong):
    count, guilty = change
    bench = Bench(guilty.isdisjoint, lambda undone: 1 < len(undone) < count)
    hunches = [[part] for part in (*wrong, *guilty) if part < count]

    found = Search(range(count), [Level(singly)], len, bench, lambda _: hunches).finding()

    assert guilty <= found.guilty
    assert bench.seen[found.guilty | found.context] is Outcome.GONE


def test_a_hunch_is_tried_as_soon_as_a_half_tells_nothing():
    bench = Bench({40}.isdisjoint, lambda undone: 1 < len(undone) < 64)

    found = Search(range(64), [Level(singly)], len, bench, lambda _: [[40]]).finding()

    assert found.guilty == {40}
    assert len(bench.seen) == 3
