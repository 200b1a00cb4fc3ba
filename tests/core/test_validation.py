import json

import pytest

import harness_lab as hl
from harness_lab.sweep.gate.baseline import Baseline


@pytest.fixture
def edited(root, tmp_path):
    def write(sample, edit):
        document = json.loads((root / "tests/samples" / sample).read_text())
        edit(document)
        (tmp_path / sample).write_text(json.dumps(document))
        return tmp_path / sample

    return write


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d.pop("trials"), "it lacks the key 'trials'"),
        (lambda d: d["trials"][1].pop("step"), "trials[1] lacks the key 'step'"),
        (
            lambda d: d["trials"][1].update(seed="3"),
            "in trials[1], \"seed\" cannot be '3': it must be a whole number",
        ),
        (
            lambda d: d["trials"].insert(0, 7),
            'item 1 of "trials" cannot be 7: it must be an object',
        ),
    ],
)
def test_a_bad_results_file_is_refused_with_file_place_and_cause(edited, edit, cause):
    path = edited("results-1.json", edit)
    with pytest.raises(hl.UsageError) as refusal:
        hl.Results.load(path)
    assert str(refusal.value) == f"{path}: not a results file ({cause})"


def test_extra_keys_change_no_trial_or_case(edited):
    def annotate(document):
        for row in document["trials"] + document["cases"]:
            row["comment"] = "mine"

    plain = hl.Results.load(edited("results-1.json", dict))
    annotated = hl.Results.load(edited("results-1.json", annotate))
    assert (annotated.trials, annotated.cases) == (plain.trials, plain.cases)


def test_a_whole_magnitude_is_saved_as_it_was_read(edited):
    path = edited("results-1.json", lambda d: d["trials"][0].update(magnitude=2))
    hl.Results.load(path).save(path)
    assert '"magnitude": 2}' in path.read_text()


@pytest.mark.parametrize("row", [[], [1, 1], [0, 0, 0, 0, 0, 0, 1]])
def test_a_baseline_with_a_bad_row_of_counts_is_refused(edited, row):
    path = edited("baseline-1.json", lambda d: d["cells"][0].update(by_case=[row]))
    with pytest.raises(hl.UsageError, match=r'in cells\[0\], item 1 of "by_case" cannot be'):
        Baseline.load(path)
