import harness_lab as hl
from harness_lab.records.step import Step
from harness_lab.runtime.layer import boundary


def test_a_layer_means_its_older_step_even_where_a_newer_one_runs_first():
    settings = boundary(Step("prompt", "added_later", lambda: "cold", False, newer=True))
    render = hl.layer("prompt", step="there_before")(lambda text: f"Say {text}")
    bench = hl.Bench(lambda text: (settings(), render(text)), cases=["hello"])
    assert bench.inject("prompt", "no_output").trial.step == "there_before"
    assert bench.inject("added_later", "no_output").trial.step == "added_later"
