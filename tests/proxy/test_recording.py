import itertools
import json
import shutil
import socket
from urllib.parse import urlsplit

import openai
import pytest
from proxy.agents import (
    ANSWER,
    EVERY_WAY,
    FIRST_WAYS,
    TASK,
    anthropic_agent,
    anthropic_client,
    ask,
    gemini_agent,
    openai_agent,
    openai_client,
)

import harness_lab as hl
from harness_lab.chat.recording.reading import read_recordings


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tapes" / "run.jsonl"


def counting(model):
    numbers = itertools.count()
    model.say = lambda *_: f"reply {next(numbers)}"


@pytest.mark.parametrize(("agent", "stream"), EVERY_WAY)
def test_a_recording_replays_with_no_upstream(model, tape, agent, stream):
    with hl.model_proxy(model.url, record=tape) as url:
        agent(url, stream)
    with hl.model_proxy(replay=tape) as url:
        assert agent(url, stream) == ANSWER
    assert len(model.seen) == 2


@pytest.mark.parametrize("sample", ["recording-1.jsonl", "recording-2-proxy.jsonl"])
def test_the_committed_samples_still_replay(root, sample, capsys):
    with hl.model_proxy(replay=root / "tests/samples" / sample) as url:
        assert {agent(url, stream) for agent, stream in FIRST_WAYS} == {ANSWER}
    assert not capsys.readouterr().err


def test_replay_matches_on_body_and_occurrence_and_never_asks_the_network(model, tape, capsys):
    counting(model)
    with hl.model_proxy(model.url, record=tape) as url:
        assert [ask(url, text) for text in "aba"] == ["reply 0", "reply 1", "reply 2"]
    with hl.model_proxy(replay=tape) as url:
        assert [ask(url, text) for text in "baa"] == ["reply 1", "reply 0", "reply 2"]
        with pytest.raises(openai.NotFoundError, match="holds only"):
            openai_client(url).models.list()
    assert len(model.seen) == 3
    assert not capsys.readouterr().err


def test_a_request_that_is_made_once_too_often_is_named(model, tape, capsys):
    with hl.model_proxy(model.url, record=tape) as url:
        first = ask(url)
    with hl.model_proxy(replay=tape) as url:
        assert [ask(url), ask(url)] == [first, first]
    assert "more often than was recorded" in capsys.readouterr().err


def test_a_miss_shows_the_nearest_request(model, tape):
    with hl.model_proxy(model.url, record=tape) as url:
        ask(url, "the price of ink")
    with hl.model_proxy(replay=tape) as url, pytest.raises(Exception) as raised:
        anthropic_agent(url, False)
    assert raised.value.status_code == 404
    assert "nearest recorded request" in str(raised.value)
    assert "/chat/completions" in str(raised.value)


def with_text(role, text):
    def edit(messages):
        return [{**m, "content": text} if m["role"] == role else m for m in messages]

    return edit


@pytest.mark.parametrize(
    ("role", "place"),
    [
        ("system", "prompt, request:instructions"),
        ("tool", "tool, tool:stock"),
        ("user", "context, request:history"),
    ],
)
def test_replay_goes_on_past_a_changed_request_and_names_its_layer(root, capsys, role, place):
    with hl.model_proxy(replay=root / "tests/samples/recording-1.jsonl") as url:
        assert openai_agent(url, False, with_text(role, "Seven")) == ANSWER
    _, *changes = capsys.readouterr().err.splitlines()
    assert changes
    assert all(line.startswith(f"  {place}: ") and "Seven" in line for line in changes)


def test_a_file_of_format_1_takes_more_calls(model, root, tmp_path, capsys):
    tape = shutil.copy(root / "tests/samples/recording-1.jsonl", tmp_path)
    model.say = lambda *_: "new"
    with hl.model_proxy(model.url, record=tape) as url:
        ask(url, "more")
    with hl.model_proxy(replay=tape) as url:
        assert (openai_agent(url, True), ask(url, "more")) == (ANSWER, "new")
    assert not capsys.readouterr().err


def test_a_call_that_never_ends_is_recorded_as_cancelled(tape, monkeypatch):
    monkeypatch.setattr("harness_lab.adapters.proxy.model_server._GRACE", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        upstream = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with hl.model_proxy(upstream, record=tape) as url:
            client = socket.create_connection(("127.0.0.1", urlsplit(url).port))
            body = json.dumps({"messages": [TASK]})
            head = f"POST /v1/messages HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
            client.sendall((head + body).encode())
            waiting, _ = silent.accept()
            client.close()
        waiting.close()
    [call] = read_recordings(tape)[0].exchanges
    assert (call.cancelled, call.status) == (True, None)


def test_diagnose_learn_and_compare_read_what_the_proxy_writes(model, cli, tmp_path):
    for name, edit in (("good", list), ("bad", with_text("tool", "7"))):
        with hl.model_proxy(model.url, record=tmp_path / f"{name}.jsonl") as url:
            for shop in ("Oslo", "Lima", "Pune", "Graz", "Kobe", "Cork"):
                asking = with_text("user", f"Ink and jam in {shop}?")
                openai_agent(url, True, lambda m, asking=asking, edit=edit: edit(asking(m)))
    assert cli("diagnose", "good.jsonl").exit_code == 0
    assert cli("learn", "good.jsonl", "-o", "checks.json").exit_code == 0
    assert "tool:stock" in (tmp_path / "checks.json").read_text()
    assert cli("compare", "good.jsonl", "good.jsonl").exit_code == 0
    assert cli("compare", "good.jsonl", "bad.jsonl", "--json", "out.json").exit_code == 1
    assert json.loads((tmp_path / "out.json").read_text())["incidents"][0]["layer"] == "tool"


def test_recording_again_keeps_the_rest_and_the_later_reply_counts(model, tape):
    counting(model)
    for texts in ("ab", "a"):
        with hl.model_proxy(model.url, record=tape) as url:
            for text in texts:
                ask(url, text)
    with hl.model_proxy(replay=tape) as url:
        assert [ask(url, text) for text in "ab"] == ["reply 2", "reply 1"]


def replaying(model, tape, harness):
    with hl.model_proxy(model.url, record=tape) as url:
        harness(url)

    def entry(case):
        with hl.model_proxy(replay=tape) as url:
            return harness(url)

    return hl.Bench(entry, cases=[0])


@pytest.mark.parametrize("fault", ["http_500", "cut_at_token_limit"])
def test_a_retry_after_a_fault_meets_the_same_recorded_reply(model, tape, fault):
    def ask_until_whole(url):
        text = ask(url)
        return text if text[-1].isdigit() else ask(url)

    counting(model)
    bench = replaying(model, tape, lambda url: [ask_until_whole(url), ask_until_whole(url)])
    assert bench.inject("model:reply", fault, call=0).run.output == ["reply 0", "reply 1"]


def test_a_trial_that_the_recording_cannot_answer_is_not_scored(model, tape):
    bench = replaying(model, tape, lambda url: openai_agent(url, False))
    results = bench.sweep(modes="bare", faults="repeat_call,claim_success")
    assert [trial.outcome for trial in results.trials] == ["error", "silent_wrong"]


def test_planted_keys_are_in_no_file(model, tmp_path, tape):
    places = ("bearer", "x-api-key", "header", "cookie", "query", "body", "nested")
    keys = {place: f"planted.{place}.zq42" for place in places}
    shaped = "sk-proj-Fake0123456789abcdefghij"
    echo = " ".join([*keys.values(), shaped])
    model.say = lambda *_: echo
    request = {
        "model": "m",
        "messages": [{"role": "user", "content": f"My keys: {echo}"}],
        "extra_headers": {"X-Gateway-Token": keys["header"], "Cookie": f"a=1; id={keys['cookie']}"},
        "extra_query": {"key": keys["query"]},
        "extra_body": {
            "api_key": keys["body"],
            "servers": [{"authorization_token": keys["nested"]}],
        },
    }

    def entry(stream):
        with hl.model_proxy(model.url, record=tape) as url:
            both = {"X-Api-Key": keys["x-api-key"], **request["extra_headers"]}
            given = {**request, "extra_headers": both, "stream": stream}
            list(openai_client(url, api_key=keys["bearer"]).chat.completions.create(**given))
            list(anthropic_client(url).messages.create(max_tokens=9, **given))

    checks = {"model:reply": {"contract": lambda reply: f"it said {reply.text}"}}
    results = hl.Bench(entry, cases=[False, True], checks=checks).sweep(modes="contract")
    results.save(tmp_path / "results.json")
    assert model.seen[0][2]["Authorization"] == f"Bearer {keys['bearer']}"
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert len(files) == 2
    for text in (file.read_text() for file in files):
        assert "[redacted]" in text
        # Streamed text comes five characters at a time, so parts of a key count too.
        assert not any(part in text for part in ("plant", "zq42", "Fake0"))


def test_a_recording_replays_under_another_key(model, tape):
    def ask_with(url, key):
        client, messages = (
            openai_client(url, api_key=key),
            [{"role": "user", "content": "anything"}],
        )
        reply = client.chat.completions.create(
            model="m", messages=messages, extra_body={"api_key": key}
        )
        return reply.choices[0].message.content

    model.say = lambda *_: "anything goes"
    with hl.model_proxy(model.url, record=tape) as url:
        ask_with(url, "anything")
    with hl.model_proxy(replay=tape) as url:
        assert ask_with(url, "another-fake-key-7") == "anything goes"


def test_a_field_that_an_earlier_release_redacted_still_matches(model, tape, capsys):
    model.say = lambda *_: "fine"
    asking = {"model": "m", "messages": [TASK], "extra_body": {"credentials": "same-origin"}}
    with hl.model_proxy(model.url, record=tape) as url:
        openai_client(url).chat.completions.create(**asking)
    assert "same-origin" in tape.read_text()
    tape.write_text(tape.read_text().replace("same-origin", "[redacted]"))
    with hl.model_proxy(replay=tape) as url:
        reply = openai_client(url).chat.completions.create(**asking)
    assert reply.choices[0].message.content == "fine"
    assert not capsys.readouterr().err


def test_one_gemini_body_replays_in_the_framing_that_was_asked_for(model, tape):
    with hl.model_proxy(model.url, record=tape) as url:
        for stream in (False, True, "array"):
            gemini_agent(url, stream)
    with hl.model_proxy(replay=tape) as url:
        assert {gemini_agent(url, stream) for stream in (True, False)} == {ANSWER}


def test_a_recording_as_an_editor_saves_it(root, tmp_path):
    lines = (root / "tests/samples/recording-1.jsonl").read_text().splitlines()
    edited = [json.dumps({"note": "mine", **json.loads(line)}, sort_keys=True) for line in lines]
    (tmp_path / "r.jsonl").write_bytes("\r\n\r\n".join(edited).encode("utf-8-sig"))
    with hl.model_proxy(replay=tmp_path / "r.jsonl") as url:
        assert openai_agent(url, True) == ANSWER


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('{"format": 3, "kind": "recording"}', "format 3 is newer"),
        ('{"format": 1, "trials": []}', "not a recording"),
        ('{"format": 1, "kind": "recording"}\n{"api": "openai"}', "line 2: cannot read"),
        ('{"format": 1, "kind": "recording"}\n{"api": "op', "line 2: not valid JSON"),
    ],
)
def test_a_bad_recording_is_refused(cli, tmp_path, text, message):
    (tmp_path / "r.jsonl").write_text(text)
    result = cli("proxy", "--replay", "r.jsonl")
    assert result.exit_code == 2
    assert message in result.stderr


def test_another_kind_of_file_is_not_recorded_into(model, tmp_path):
    (tmp_path / "mine.json").write_text('{"a": 1}')

    def entry(case):
        with hl.model_proxy(model.url, record=tmp_path / "mine.json") as url:
            return ask(url)

    with pytest.raises(hl.UsageError, match="not a recording"):
        hl.run(entry, None)
    assert (tmp_path / "mine.json").read_text() == '{"a": 1}'
