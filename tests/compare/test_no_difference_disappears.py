"""Seeded properties of `compare`: it hides nothing, and no name decides anything."""

import copy
import json
import random

import pytest
from compare.recordings import NAMES, Program, compared, exit_code

GOOD = Program().lines
RECORDED_VALUES = ("request", "reply", "status", "args", "result", "text", "exit")


def leaves(value, path):
    if isinstance(value, dict | list) and value:
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))
    else:
        yield path


def another(value, chance):
    """A value of any kind in its place, or nearly the same one."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return chance.choice([value + 1, value * 100 + 1])
    if not isinstance(value, str):
        return "something"
    if value.startswith("{"):
        data = json.loads(value)
        key = chance.choice(list(data))
        return json.dumps({**data, key: another(data[key], chance)})
    at = chance.randrange(len(value))
    swapped = value[:at] + chance.choice("qz".replace(value[at], "")) + value[at + 1 :]
    return chance.choice([swapped, value + "\n", value + " too", value[:-1], ""])


def with_one_value_changed(path, chance):
    lines = holder = copy.deepcopy(GOOD)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = 500 if path[1] == "status" else another(holder[path[-1]], chance)
    return lines


def test_the_same_recording_has_no_difference():
    result = compared([GOOD], GOOD)
    assert (result.incidents, result.not_judged, result.explained) == ([], [], [])


@pytest.mark.parametrize("seed", range(2))
def test_any_one_changed_value_is_in_the_result(seed):
    chance, lost, excused = random.Random(seed), [], set()
    paths = [
        path
        for at, line in enumerate(GOOD)
        for key in RECORDED_VALUES
        if key in line
        for path in leaves(line[key], (at, key))
    ]
    for path in chance.sample(paths, 90):
        result = compared([GOOD], with_one_value_changed(path, chance))
        if exit_code(result) == 0 and not result.explained:
            lost.append(path)
        elif exit_code(result) == 0:
            excused.add((GOOD[path[0]].get("name"), path[1], result.explained[0].reason))
    assert lost == []
    # Nothing varies in this program, so only what never reaches it or its model is explained.
    assert excused <= {
        (None, "reply", "envelope"),
        (None, "reply", "call_id"),
        (NAMES["tool"], "result", "not_sent"),
    }


@pytest.mark.parametrize("change", ["dropped", "doubled"])
def test_any_one_call_or_line_more_or_less_is_no_all_clear(change):
    passed = []
    for at, line in enumerate(GOOD[2:-1], 2):
        later = {key: line[key] + 0.0015 for key in ("began", "ended") if key in line}
        if later:
            later["ended"] = later["began"] + 0.0001
        in_its_place = [] if change == "dropped" else [line, {**line, "id": "again", **later}]
        if exit_code(compared([GOOD], [*GOOD[:at], *in_its_place, *GOOD[at + 1 :]])) == 0:
            passed.append((at, line["event"]))
    assert passed == []


@pytest.mark.parametrize("cases", [0, 1, 3, 5])
def test_a_case_more_or_less_is_an_incident(cases):
    assert exit_code(compared([GOOD], Program(cases).lines)) == 1


BUGS = {
    "number": (lambda number: number * 100, "tool"),
    "text": (str.upper, "tool"),
    "flag": (lambda flag: not flag, "tool"),
    "items": (lambda items: items[::-1], "tool"),
    "code": (lambda _: "0000000007", "tool"),
    "posted": (lambda body: {**body, "channel": "mail"}, "tool"),
    "arguments": (lambda given: dict.fromkeys(given, 1), "tool"),
    "instructions": (lambda text: text.replace("brief", "kind"), "prompt"),
    "temperature": (lambda _: 1.5, "prompt"),
    "history": (lambda messages: [*messages[:2], *messages[1:]], "context"),
    "verdict": (lambda _: False, "guardrail"),
    "printed": (lambda text: text.replace("Parcel", "Packet"), "model"),
    "exit": (lambda _: 2, None),
}


def with_a_bug(place, **options):
    def bug(where, value):
        return BUGS[place][0](value) if where == place else value

    return Program(**options, bug=bug).lines


@pytest.mark.parametrize("place", BUGS)
@pytest.mark.parametrize("good_recordings", [1, 2])
def test_a_bug_shows_through_other_words_and_fresh_ids(place, good_recordings):
    good = [Program(chance=seed).lines for seed in range(1, 1 + good_recordings)]
    result = compared(good, with_a_bug(place, chance=9))
    assert [incident.layer for incident in result.incidents][:1] == [BUGS[place][1]]


@pytest.mark.parametrize("seed", range(10, 25, 3))
def test_other_words_and_fresh_ids_are_no_incident(seed):
    first, second, new = (Program(chance=seed + n).lines for n in range(3))
    assert exit_code(compared([first], new)) == 3
    assert exit_code(compared([first, second], new)) == 0


def test_marks_that_only_the_new_output_has_are_not_put_down_to_the_model():
    def starred(place, value):
        return f"{value} **" if place == "printed" else value

    good = [Program(chance=seed).lines for seed in (1, 2)]
    assert exit_code(compared(good, Program(chance=9, bug=starred).lines)) != 0


def test_a_large_number_that_moves_a_little_is_a_difference():
    def with_total(total):
        return Program(bug=lambda place, value: total if place == "number" else value).lines

    assert exit_code(compared([with_total(7_000_000_000.25)], with_total(7_000_000_000.5))) == 1


# Names that look as if they told of noise, or of a layer.
TELLING_NAMES = [
    *("duration", "elapsed_ms", "timestamp", "created_at", "request_id", "uuid", "latency"),
    *("seed", "nonce", "trace_id", "attempt", "retry", "error", "status", "prompt_guard"),
    *("verify", "trim_history", "cache", "random", "time", "date", "id", "version", "usage"),
]


def verdicts(names, place, good_recordings):
    good = [Program(chance=seed, names=names).lines for seed in range(1, 1 + good_recordings)]
    new = with_a_bug(place, chance=9, names=names)
    result = compared(good, new)
    return (
        [(incident.layer, incident.suspects, incident.runs) for incident in result.incidents],
        sorted(row.reason for row in result.not_judged),
        sorted(row.reason for row in result.explained),
    )


@pytest.mark.parametrize("place", [None, *BUGS])
def test_other_names_for_fields_steps_and_parameters_change_no_verdict(place):
    chance = random.Random(str(place))
    for good_recordings in (1, 2):
        plain = verdicts(NAMES, place, good_recordings)
        names = dict(zip(NAMES, chance.sample(TELLING_NAMES, len(NAMES)), strict=True))
        assert verdicts(names, place, good_recordings) == plain, names
