"""The plugin takes no name from a project."""

import pytest

pytest_plugins = ["pytester"]

OPTION = "def pytest_addoption(parser):\n    parser.addoption('--update-baselines', {})\n"
GATE = """
import harness_lab as hl
step = hl.layer("tool", step="count", contract=int)(lambda n: n)
def test_gate(assert_baseline):
    assert_baseline(hl.Bench(step, cases=[1], faults=["no_output"]), "b.json")
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return lambda *words: pytester.runpytest_subprocess(*words, "-p", "harness_lab")


@pytest.mark.parametrize(
    ("file", "words"),
    [("conftest", ()), ("a/b/conftest", ()), ("a/b/conftest", ("a/b",)), ("own", ("-p", "own"))],
)
def test_a_project_may_have_the_plain_flag(pytester, run, file, words):
    pytester.makepyfile(**{file: OPTION.format("action='store_true'"), "a/b/test_it": GATE})
    run(*words, "--harness-lab-update").assert_outcomes(passed=1)
    run(*words).assert_outcomes(passed=1)


def test_the_projects_flag_keeps_its_value_and_rewrites_no_baseline_of_ours(pytester, run):
    own = "def test_own(request): assert request.config.getoption('update_baselines') == 'all'"
    pytester.makepyfile(conftest=OPTION.format("default='none'"), test_it=GATE, test_own=own)
    run("--update-baselines", "all").assert_outcomes(passed=1, failed=1)
    assert not (pytester.path / "b.json").exists()


def test_the_plain_flag_is_ours_where_it_is_free(pytester, run):
    pytester.makepyfile(test_it=GATE)
    run("--update-baselines", "test_it.py").assert_outcomes(passed=1)
    assert (pytester.path / "b.json").exists()


@pytest.mark.parametrize("name", ["assert_baseline", "assert_behaviour"])
@pytest.mark.parametrize(("file", "words"), [("conftest", ()), ("own", ("-p", "own"))])
def test_a_projects_fixture_wins(pytester, run, name, file, words):
    fixture = f"import pytest\n@pytest.fixture(name={name!r})\ndef theirs(): return 'theirs'"
    pytester.makepyfile(
        **{file: fixture}, test_it=f"def test_it({name}): assert {name} == 'theirs'"
    )
    run(*words).assert_outcomes(passed=1)


@pytest.mark.parametrize("cases", ["[1, 2]", "[1, 2, 3, 4]"])
def test_a_snapshot_does_not_pass_with_a_case_unchecked(pytester, run, cases):
    test = """
import harness_lab as hl
step = hl.layer("tool", step="count")(lambda n: n)
def test_it(assert_behaviour): assert_behaviour(hl.Bench(step, cases={}), "good.jsonl")
"""
    pytester.makepyfile(test_a=test.format("[1, 2, 3]"), test_b=test.format(cases))
    run("test_a.py", "--harness-lab-update").assert_outcomes(passed=1)
    run("test_a.py").assert_outcomes(passed=1)
    run("test_b.py").assert_outcomes(failed=1)
