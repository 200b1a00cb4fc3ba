import harness_lab as hl
from harness_lab.core.records.step import Step
from harness_lab.runtime.layer import boundary


def test_a_layer_means_the_programs_step_even_where_a_derived_one_runs_first():
    settings = boundary(Step("prompt", "settings", lambda: "cold", False, origin="derived"))
    render = hl.layer("prompt", step="render")(lambda text: f"Say {text}")
    bench = hl.Bench(lambda text: (settings(), render(text)), cases=["hello"])
    assert bench.inject("prompt", "no_output").trial.step == "render"
    assert bench.inject("settings", "no_output").trial.step == "settings"
