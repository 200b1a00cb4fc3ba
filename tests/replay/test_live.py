"""`replay --live`."""

import json

from harness_lab.chat.recording.reading import read_recordings

REWORDED = (
    "    messages = [",
    '    question = question.replace("torn", "in pieces")\n    messages = [',
)


def replies_in(project):
    (recording,) = read_recordings(project.folder / "agent.jsonl")
    asking = [each for each in recording.exchanges if each.event == "model"]
    return [(each.model_reply.text.partition(")")[0], each.ended - each.began) for each in asking]


def test_only_the_conversation_that_departed_is_asked_again_and_tools_stay_contained(project):
    project.world.delay_for = lambda _: 0.05
    project.record()
    before = replies_in(project)
    project.edit(*REWORDED)
    assert "Renewed agent.jsonl with 2 calls of the model" in project.replay("--live").output
    asked = {json.loads(raw)["messages"][1]["content"] for *_, raw in project.world.seen}
    assert asked == {"The paper arrived in pieces"}
    project.world.seen.clear()
    now = replies_in(project)
    assert [new[0] == old[0] for new, old in zip(now, before, strict=True)] == [1, 1, 0, 0]
    assert all(took >= 0.05 for _, took in now)
    assert "sk-desk" not in (project.folder / "agent.jsonl").read_text()
    project.replay()
    assert project.is_untouched


def test_the_recording_stays_as_it_was_unless_the_new_one_is_whole(desk, monkeypatch):
    before = (desk.folder / "agent.jsonl").read_bytes()
    desk.edit("Keep each reply short.", "Be brief.")
    with monkeypatch.context() as patch:
        patch.delenv("DESK_API_KEY")
        assert "got status 401" in desk.replay("--live", exits=2).output

    desk.edit('"/tickets"', '"/tickets" + "/urgent" * (topic == "fire")')
    usual = desk.world.script
    desk.world.script = lambda *_: ("", [("call_9", "open_ticket", {"topic": "fire"})])
    assert "POST /tickets/urgent" in desk.replay("--live", exits=2).output

    desk.world.script, desk.command = usual, [*desk.command, "My ink has dried up"]
    desk.world.seen.clear()
    assert "leaves out 1 conversation" in desk.replay("--live", exits=2).output
    assert (desk.folder / "agent.jsonl").read_bytes() == before
    assert desk.is_untouched


def test_a_new_conversation_is_added(desk):
    desk.edit('"The paper', '"Where is my stapler?", "The paper')
    desk.replay("--live")
    asked = {json.loads(raw)["messages"][1]["content"] for *_, raw in desk.world.seen}
    assert asked == {"Where is my stapler?"}
    assert desk.replay().found["runs"]["new"] == 3
