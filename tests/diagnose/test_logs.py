import json
from pathlib import Path

import pytest
from diagnose.chats import anthropic_chat, openai_chat, order, save

from harness_lab.chat.logs.conversations import read_conversations


def test_every_dialect_reads_as_the_same_chat(cli):
    chat = openai_chat()
    responses_items = [
        *chat[:2],
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c1", **chat[2]["tool_calls"][0]["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": chat[3]["content"]},
        {"role": "assistant", "content": [{"type": "output_text", "text": chat[4]["content"]}]},
    ]
    save("log.jsonl", chat, {"messages": chat}, anthropic_chat(), responses_items)
    assert [c.messages for c in read_conversations("log.jsonl")] == [chat] * 4


def test_files_as_people_save_them(cli):
    text = json.dumps([anthropic_chat(), openai_chat()], indent=2, ensure_ascii=False)
    Path("log.json").write_bytes(f"\ufeff\n{text}\n\n".replace("\n", "\r\n").encode())
    assert [c.messages for c in read_conversations("log.json")] == [openai_chat()] * 2


def test_healthy_logs_raise_no_alarm(diagnose):
    failed, running = anthropic_chat(), anthropic_chat()
    failed["messages"][2]["content"][0].update(is_error=True, content="Error: no such order")
    progress = {"type": "tool_result", "tool_use_id": "c1", "status": "running", "content": "..."}
    running["messages"][2]["content"].insert(0, progress)
    found = diagnose(save("log.jsonl", openai_chat(), openai_chat()[:3], failed, running))
    assert ([d["detected"] for d in found.all], found.code) == ([False] * 4, 0)


def test_the_real_conversations_read_the_same_in_anthropics_dialect(cli, conversations):
    def blocks(message):
        if message["role"] == "tool":
            result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
            return [{"type": "tool_result", **result}]
        return [{"type": "text", "text": message["content"]}] * bool(message["content"]) + [
            {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
            for call_id, name, arguments in calls(message)
        ]

    def calls(message):
        listed = [(call["id"], call["function"]) for call in message.get("tool_calls") or ()]
        return [
            (id, function["name"], json.loads(function["arguments"])) for id, function in listed
        ]

    def gist(messages):
        return [(m["role"], m["content"] or "", calls(m), m.get("tool_call_id")) for m in messages]

    chats = [c.messages for c in read_conversations(conversations / "retail.jsonl")]
    rewritten = [
        {
            "system": system["content"],
            "messages": [
                {"role": m["role"].replace("tool", "user"), "content": blocks(m)} for m in rest
            ],
        }
        for system, *rest in chats
    ]
    read_back = read_conversations(save("log.jsonl", *rewritten))
    assert [gist(c.messages) for c in read_back] == list(map(gist, chats))


def without(messages, position):
    return messages[:position] + messages[position + 1 :]


def cut_arguments():
    chat = openai_chat()
    chat[2]["tool_calls"][0]["function"]["arguments"] = '{"id": "ord'
    return chat


@pytest.mark.parametrize(
    ("log", "layer", "suspects", "turn"),
    [
        (without(openai_chat(), 2), "context", ["prompt"], 1),
        (without(openai_chat(), 3), "context", ["tool"], 2),
        ([*openai_chat(), openai_chat()[3], openai_chat()[1]], "context", ["prompt"], 2),
        (without(anthropic_chat()["messages"], 1), "context", ["prompt"], 1),
        (cut_arguments(), "model", ["context"], 1),
    ],
    ids=["orphan", "unanswered", "orphan at the end", "anthropic orphan", "cut arguments"],
)
def test_a_damaged_log_names_the_likelier_layer(diagnose, log, layer, suspects, turn):
    found = diagnose(save("log.jsonl", openai_chat(), {"id": "run-7", "messages": log}))
    healthy, damaged = found.all
    assert healthy["detected"] is False
    assert (damaged["layer"], damaged["suspects"], damaged["turn"]) == (layer, suspects, turn)
    assert damaged["field"].startswith("$")
    assert f"case 1 (run-7): fault in {layer}" in found.text
    assert found.code == 1


def test_learned_checks_apply_to_either_dialect(diagnose, chat_checks):
    openai, anthropic = openai_chat(50), anthropic_chat(50)
    damage = json.dumps({**order(50), "total": "60.5"})
    openai[3]["content"] = anthropic["messages"][2]["content"][0]["content"] = damage
    found = diagnose(
        save("log.jsonl", anthropic_chat(20), openai, anthropic), "--checks", chat_checks
    )
    assert found.first["detected"] is False
    for damaged in found.all[1:]:
        assert (damaged["layer"], damaged["suspects"]) == ("tool", ["context"])
        assert (damaged["field"], damaged["diff"][0]["actual"]) == ("$.total", "'60.5'")


def test_a_log_with_no_content_cannot_be_judged(diagnose):
    blank = [{"role": "user", "content": None}, {"role": "assistant", "content": None}]
    found = diagnose(save("log.jsonl", {"messages": []}, openai_chat()[:2], blank))
    assert ([d["detected"] for d in found.all], found.code) == ([None] * 3, 3)


@pytest.mark.parametrize(
    ("second_line", "complaint"),
    [
        ('{"messages": [{"role": "us', "not valid JSON"),
        ('{"messages": [{"content": "hi"}]}', 'message 1 is not an object with a "role"'),
        ('[{"role": "Assistant"}]', "unknown role 'Assistant'; did you mean 'assistant'?"),
        ('{"turns": []}', "it has the keys 'turns'. The known formats: "),
        ('{"messages": [], "extra": ' + "[" * 200 + "]" * 200 + "}", "limit of 128 levels"),
    ],
    ids=["cut", "no role", "odd role", "no messages", "deep"],
)
def test_a_broken_line_is_named(cli, second_line, complaint):
    Path("log.jsonl").write_text(f"{json.dumps(openai_chat())}\n{second_line}\n")
    result = cli("diagnose", "log.jsonl")
    assert result.exit_code == 2
    assert result.output.startswith("harness-lab: log.jsonl, line 2: ")
    assert complaint in result.output
