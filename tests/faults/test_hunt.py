import ast
import datetime
import json
import runpy
import sys
import textwrap
import uuid
from decimal import Decimal
from importlib import import_module

import pytest
from faults.fault_samples import Box, Colour, Pair, Parcel
from hypothesis import given
from hypothesis import strategies as st

from harness_lab.analysis.hunt.literal import Unwritable, literal_of
from harness_lab.core.values.compare import same

HEAD = """\
import itertools, time
from dataclasses import dataclass
from hypothesis import strategies as st
import harness_lab as hl
"""
# Its relation stops looking above 100, so only a large input lets a fault through.
DOUBLING = """
@hl.layer("tool", contract=int, relation=lambda out, n: n > 100 or out == 2 * n)
def double(n):
    print("noise")
    return 2 * n
"""


@pytest.fixture
def hunt(cli, tmp_path, monkeypatch):
    """Hunts on a bench given as source; gives the result and the JSON."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(source, *options):
        file = tmp_path / f"bench_{uuid.uuid4().hex}.py"
        file.write_text(HEAD + textwrap.dedent(source))
        result = cli("hunt", file.name, "--json", "hunt.json", *options)
        report = tmp_path / "hunt.json"
        return result, json.loads(report.read_text()) if report.exists() else None

    return run


def run_written(file, *fixtures):
    (test,) = [f for name, f in runpy.run_path(str(file)).items() if name.startswith("test_")]
    test(*fixtures)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_anchor_escape_is_found_shrunk_and_closed_by_hardened(cli, tmp_path, seed):
    result = cli("hunt", "checkout", "--mode", "full", "--seed", seed, "--json", "hunt.json")
    escape = json.loads((tmp_path / "hunt.json").read_text())["escape"]
    assert result.exit_code == 1
    assert (escape["trial"]["layer"], escape["trial"]["outcome"]) == ("prompt", "silent_wrong")
    assert len(escape["input"]) == 1
    assert {file.name for file in tmp_path.iterdir()} == {"hunt.json", escape["pytest_case"]}

    case = tmp_path / escape["pytest_case"]
    with pytest.raises(AssertionError, match="the answer is wrong"):
        run_written(case)
    case.write_text(case.read_text().replace('"full"', '"hardened"'))
    run_written(case)


def test_a_case_written_by_the_first_release_still_runs(root):
    with pytest.raises(AssertionError, match="the answer is wrong"):
        run_written(root / "tests" / "samples" / "hunt_case_1.py")


def test_nothing_escapes_hardened_and_the_budget_holds(cli, tmp_path):
    result = cli("hunt", "checkout", "--mode", "hardened", "--trials", 600, "--json", "hunt.json")
    report = json.loads((tmp_path / "hunt.json").read_text())
    assert (result.exit_code, report["trials"], report["escape"]) == (0, 600, None)
    assert report["scored"] > 500
    assert [file.name for file in tmp_path.iterdir()] == ["hunt.json"]


def test_an_escape_that_needs_an_input_is_shrunk_to_its_edge_and_a_seed_repeats(hunt):
    source = DOUBLING + "bench = hl.Bench(double, cases=[1], strategy=st.integers(0, 10**6))"
    result, report = hunt(source, "-o", "case.py")
    assert report["escape"]["input"] == 101
    assert report["escape"]["found_at"] > 1
    assert "noise" not in result.output
    assert hunt(source, "-o", "case.py")[1] == report


def test_without_a_strategy_it_searches_the_benchs_cases(hunt, tmp_path, monkeypatch):
    _, report = hunt(DOUBLING + "bench = hl.Bench(double, cases=[1, 5000, 200])", "-o", "t/case.py")
    assert (report["escape"]["trial"]["case"], report["escape"]["input"]) == (2, 200)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(AssertionError, match="the answer is wrong"):
        run_written(tmp_path / "t" / "case.py")


def test_it_finds_the_one_call_path_and_magnitude_that_escape(hunt, tmp_path):
    _, report = hunt(
        """
        def close_enough(out, turn):
            return out[:2] == [1000, 1000] and abs(out[2] - 1000) <= (turn == 1)

        @hl.layer("tool", relation=close_enough)
        def read(turn):
            return [1000, 1000, 1000]

        bench = hl.Bench(lambda _: [read(0), read(1), read(2)], cases=[0])
        """,
        "--faults=change_number",
    )
    trial = report["escape"]["trial"]
    assert trial["call"] == 1 and abs(trial["magnitude"]) < 0.01
    assert report["escape"]["answer"][1][2] in (999, 1001)
    with pytest.raises(AssertionError, match="the answer is wrong"):
        run_written(tmp_path / report["escape"]["pytest_case"])


def test_a_misblamed_trial_is_an_escape(cli, tmp_path):
    result = cli("hunt", "checkout", "--mode", "bare", "--layers", "tool", "-o", "case.py")
    assert result.exit_code == 1
    with pytest.raises(AssertionError, match="context is blamed for a fault in tool"):
        run_written(tmp_path / "case.py")


def test_users_text_and_classes_come_back_as_they_were(hunt, tmp_path):
    text = '"""\'\n{x} \\ \x1b \udc80'
    _, report = hunt(
        f"""
        @dataclass
        class Note:
            text: str

        size = hl.layer("tool", step={text!r})(lambda note: len(note.text))
        bench = hl.Bench(size, cases=[Note("")], strategy=lambda: st.just(Note({text!r})))
        """
    )
    case = tmp_path / report["escape"]["pytest_case"]
    constants = [n.value for n in ast.walk(ast.parse(case.read_text())) if type(n) is ast.Constant]
    assert constants.count(text) == 2
    with pytest.raises(AssertionError, match="the answer is wrong"):
        run_written(case)


def test_a_case_with_a_secret_is_drawn_again_and_never_written(hunt, tmp_path):
    result, report = hunt(
        """
        size = hl.layer("tool", step="size")(len)
        bench = hl.Bench(size, cases=["a"], strategy=st.just("sk-" + "A1b2" * 8))
        """
    )
    case = tmp_path / report["escape"]["pytest_case"]
    assert "A1b2" not in result.output + json.dumps(report) + case.read_text()
    with pytest.raises(AssertionError, match="Found an escape"):
        run_written(case, tmp_path)


def test_another_file_of_the_default_name_is_kept(cli, tmp_path):
    mine = tmp_path / "test_change_number_in_prompt.py"
    mine.write_text("mine")
    assert "test_change_number_in_prompt_2.py" in cli("hunt", "checkout").output
    assert mine.read_text() == "mine"


def test_a_trial_that_blocks_is_hung_and_no_escape(hunt):
    source = DOUBLING + "bench = hl.Bench(double, cases=[1])"
    result, report = hunt(source, "--faults=hang", "--timeout=0.5", "--trials=1")
    assert (result.exit_code, report["hung"]) == (0, 1)


def test_noise_is_no_escape(hunt):
    result, report = hunt(
        """
        clock = itertools.count()
        bench = hl.Bench(hl.layer("tool", step="now")(lambda _: next(clock)), cases=[1])
        """,
        "--trials=20",
    )
    assert report["escape"] is None and "Answers vary" in result.output


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("hl.Bench(double, cases=[1], strategy=[1, 2])", 2, "takes a Hypothesis strategy"),
        ("hl.Bench(double, cases=[1], strategy=st.just(0).map(lambda n: 1 / n))", 2, "Division"),
        ("hl.Bench(double, cases=[1], strategy=st.nothing())", 2, "cannot draw a case"),
        ("hl.Bench(double, cases=[None])", 3, "fails its clean runs"),
        ("hl.Bench(lambda n: n, cases=[1])", 3, "no fault fired"),
    ],
)
def test_a_hunt_that_cannot_run_says_why(hunt, source, code, message):
    result, _ = hunt(f"{DOUBLING}bench = {source}")
    assert result.exit_code == code
    assert message in result.stderr


def _rebuilt(value):
    return eval(literal_of(value), {"import_module": import_module})  # noqa: S307


@given(st.text() | st.binary() | st.floats() | st.tuples(st.integers()) | st.sets(st.booleans()))
def test_a_literal_rebuilds_builtins(value):
    assert same(_rebuilt(value), value)


def test_a_literal_rebuilds_records_and_refuses_the_rest():
    moment = datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC)
    parts = {Colour.RED: Pair(Decimal("1.50"), moment), 2: datetime.timedelta(hours=1)}
    value = Box("x", Parcel(weight=1.0, content=parts))
    assert same(_rebuilt(value), value)
    for unwritable in (object(), {"api_key": "short"}):
        with pytest.raises(Unwritable):
            literal_of(unwritable)


def test_the_target_is_never_overwritten(cli, tmp_path):
    (tmp_path / "mine.py").write_text("mine")
    assert "would overwrite" in cli("hunt", "mine.py:bench", "-o", "mine.py").stderr
    assert (tmp_path / "mine.py").read_text() == "mine"
