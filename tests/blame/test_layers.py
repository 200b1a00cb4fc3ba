from dataclasses import replace

import pytest

from harness_lab.analysis.blame.culprit import Culprit
from harness_lab.analysis.blame.layers import settled
from harness_lab.analysis.compare.incident import Incident
from harness_lab.chat.recording.events import Function, Recording

SOURCE = '@step\ndef trim(turns):\n    """Keep the last."""\n    return turns[-2:]\n\nKEEP = 2\n'
UNSURE = Incident("prompt", "request:history", None, "", 1, 1, suspects=("context",))


@pytest.mark.parametrize(
    ("line", "confirmed", "step_layer", "layer"),
    [
        (4, True, "context", "context"),
        (4, False, "context", "prompt"),
        (3, True, "context", "prompt"),
        (6, True, "context", "prompt"),
        (4, True, "tool", "prompt"),
    ],
)
def test_a_confirmed_line_in_a_steps_body_settles_the_layer(
    tmp_path, line, confirmed, step_layer, layer
):
    (path := tmp_path.resolve() / "app.py").write_text(SOURCE)
    step = Function(event="step", id="1", name="trim", layer=step_layer, source=f"{path}:1")
    culprit = Culprit("app.py", (line, line), "trim", None, confirmed, "edit", (), path)

    incident = settled(replace(UNSURE, culprits=(culprit,)), Recording(events=[step]))

    assert incident.layer == layer
    assert incident.id == UNSURE.id
