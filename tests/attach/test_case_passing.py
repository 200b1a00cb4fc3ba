"""How a case reaches an attached callable never depends on what a parameter is called."""

from functools import partial
from types import SimpleNamespace

import pytest

import harness_lab as hl

PAGES = ["one", "two"]
NAMES = ["pages", "chunk", "history", "x_list", "text"]


def echo(parameters, returns):
    names = {}
    header = "from typing import *\nQuestion = str\nclass Order(TypedDict): id: int\n"
    exec(f"{header}def f({parameters}): return {returns}", names)  # noqa: S102
    return names["f"]


def received(function, case, **keywords):
    bench = hl.attach(function, **{"cases": [case], **keywords})
    run = hl.run(bench.entry, case)
    assert run.error is None
    return run.output


@pytest.mark.parametrize("name", NAMES)
def test_a_list_for_a_plain_parameter_needs_a_choice(name):
    function = echo(name, f"repr({name})")

    with pytest.raises(hl.UsageError, match='lists="whole" or lists="turns"'):
        hl.attach(function, cases=[PAGES])
    assert received(function, PAGES, lists="whole") == repr(PAGES)
    assert received(function, PAGES, lists="turns") == ["'one'", "'two'"]
    assert received(function, PAGES, cases=["hello", PAGES]) == ["'one'", "'two'"]


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize(
    ("annotation", "is_whole"),
    [
        ("str", False),
        ("'Question | None'", False),
        ("Annotated[str, 'a list']", False),
        ("list[str]", True),
        ("'Sequence[NotImported]'", True),
        ("str | list[str]", True),
    ],
)
def test_an_annotation_decides(name, annotation, is_whole):
    output = received(echo(f"{name}: {annotation}", f"repr({name})"), PAGES)

    assert output == (repr(PAGES) if is_whole else ["'one'", "'two'"])


def test_cases_that_come_later_are_refused_too():
    function = echo("pages", "pages")

    with pytest.raises(hl.UsageError, match="lists="):
        hl.attach(function, cases=lambda seed: PAGES).sweep()
    with pytest.raises(hl.UsageError, match="lists="):
        hl.attach(function, cases=[7]).with_cases([PAGES])


@pytest.mark.parametrize(
    ("parameters", "case"),
    [
        ("a", {"a": 1}),
        ("a: dict", {"a": {"id": 1}}),
        ("a, **more", {"a": 1, "b": 2}),
        ("a, limit=3", {"query": 1, "limit": 2}),
        ("a: str", {"query": "ink"}),
    ],
)
def test_a_dict_that_could_be_either_needs_a_choice(parameters, case):
    function = echo(parameters, "a")

    with pytest.raises(hl.UsageError, match='dicts="keywords" or dicts="whole"'):
        hl.attach(function, cases=[case])
    assert received(function, case, dicts="whole") == case
    if "a" in case:
        assert received(function, case, dicts="keywords") == case["a"]
    else:
        with pytest.raises(hl.UsageError, match="does not fit the keywords"):
            hl.attach(function, cases=[case], dicts="keywords")


@pytest.mark.parametrize(
    ("parameters", "case", "output"),
    [
        ("a: str", {"a": "ink"}, "ink"),
        ("a, b", {"a": 1, "b": 2}, 1),
        ("a", {"a": 1, "b": 2}, {"a": 1, "b": 2}),
        ("a: Order, rush=False", {"id": 1}, {"id": 1}),
        ("**a", {"b": 2}, {"b": 2}),
    ],
)
def test_a_dict_that_fits_one_way_goes_that_way(parameters, case, output):
    assert received(echo(parameters, "a"), case) == output


@pytest.mark.parametrize("name", ["context", "deps", "service"])
def test_an_option_is_the_same_object_under_any_name(name):
    given = SimpleNamespace(calls=0)

    assert received(echo(f"text, {name}", f"id({name})"), "a", **{name: given}) == id(given)


def test_a_keyword_that_the_bench_and_the_function_share_is_refused():
    function = echo("text, max_steps=10", "max_steps")

    with pytest.raises(hl.UsageError, match="for the bench or for the function"):
        hl.attach(function, cases=["a"], max_steps=3)
    assert received(partial(function, max_steps=3), "a", max_steps=50) == 3
    assert received(echo("seed", "seed"), 4, seed=1) == 4
