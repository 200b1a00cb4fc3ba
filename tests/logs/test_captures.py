"""Cassettes of vcrpy and HAR files are read as recordings."""

import base64
import gzip
import json
import sys
from pathlib import Path

import pytest
import requests
import yaml
from logs.captured import URL, har_entry, interaction, reply_with

import harness_lab as hl
from harness_lab.analysis.replay.expected import save_recording
from harness_lab.chat.recording.reading import read_recordings

ASK = {"model": "m", "messages": [{"role": "user", "content": "When does the ferry leave?"}]}
REPLY = reply_with({"role": "assistant", "content": "À neuf heures."})
TEXT = json.dumps(REPLY, ensure_ascii=False)
CHUNK = {"choices": [{"index": 0, "delta": REPLY["choices"][0]["message"]}]}
STREAM = f"data: {json.dumps(CHUNK, ensure_ascii=False)}\n\ndata: [DONE]\n\n"
PICTURE = b"\x89PNG\xff\x00"


def cassette(*interactions, name="calls.yaml", dump=yaml.safe_dump):
    Path(name).write_text(dump({"interactions": list(interactions), "version": 1}))
    return Path(name)


def har(*entries):
    Path("calls.har").write_text(json.dumps({"log": {"version": "1.2", "entries": entries}}))
    return Path("calls.har")


def answered(entry, **response):
    return {**entry, "response": {**entry["response"], **response}}


def exchanges_in(path):
    (recording,) = read_recordings(path)
    return recording.exchanges


GZIP = {"Content-Encoding": ["gzip"]}
PLAIN, ENTRY = interaction(ASK, TEXT), har_entry(ASK, REPLY)
IN_BASE64 = {"text": base64.b64encode(TEXT.encode()).decode(), "encoding": "base64"}
AS_WINDOWS_1252 = {"text": STREAM.encode().decode("cp1252"), "mimeType": "text/event-stream"}
FILES = {
    "YAML": lambda: cassette(PLAIN),
    "no suffix": lambda: cassette(PLAIN, name="test_ferry"),
    "JSON": lambda: cassette(PLAIN, name="calls.json", dump=json.dumps),
    "gzipped": lambda: cassette(interaction(ASK, gzip.compress(TEXT.encode()), GZIP)),
    "unpacked by the client": lambda: cassette(interaction(ASK, TEXT, GZIP)),
    "a stream": lambda: cassette(interaction(ASK, STREAM, {"Content-Type": ["text/event-stream"]})),
    "of an earlier vcrpy": lambda: cassette(
        {**PLAIN, "response": {"status_code": 200, "content": TEXT, "headers": {}}}
    ),
    "parsed": lambda: cassette(
        {**PLAIN, "response": {"status": {"code": 200}, "parsed_body": REPLY}}
    ),
    "HAR": lambda: har(ENTRY),
    "a stream as Chromium saves it": lambda: har(
        answered(ENTRY, content=AS_WINDOWS_1252, _transferSize=400)
    ),
    "HAR in base64": lambda: har(answered(ENTRY, content=IN_BASE64)),
}


@pytest.mark.parametrize("make", FILES.values(), ids=FILES)
def test_each_form_gives_the_same_exchange(verdict, make):
    (exchange,) = exchanges_in(path := make())
    assert exchange.request == ASK
    assert exchange.model_reply.normal["content"] == "À neuf heures."
    assert verdict(path) == ("healthy", None)


def test_a_folder_of_cassettes_is_judged_without_its_other_yaml(diagnosed):
    Path("saved").mkdir()
    Path("saved/settings.yaml").write_text("interactions: many\n")
    cassette(PLAIN, name="saved/a.yaml")
    empty = json.dumps(reply_with({"role": "assistant", "content": ""}))
    cassette(interaction(ASK, empty), name="saved/b.yaml")
    assert [found["layer"] for found in diagnosed(Path("saved"))] == [None, "model"]


def test_a_binary_reply_keeps_its_bytes(cli):
    (exchange,) = exchanges_in(cassette(interaction(None, PICTURE, url="http://localhost:9/map")))
    assert exchange.reply_bytes == PICTURE


def test_a_har_is_read_in_the_order_of_its_times(cli):
    late = {**ENTRY, "startedDateTime": "2026-03-01T10:00:05.000Z", "time": 20}
    failed = answered(late, status=0, _error="net::ERR_CONNECTION_RESET")
    early = {**failed, "startedDateTime": "2026-03-01T11:00:01.000+01:00"}
    first, second = exchanges_in(har(late, early))
    assert first.error
    assert second.began - first.began == pytest.approx(4)


def test_no_key_is_written_even_where_an_earlier_reply_holds_it(cli):
    in_header, in_url = "ferry-7731-header-qq", "ferry-9914-query-zz"
    path = cassette(
        interaction(None, json.dumps({"yours": in_header}), url=f"{URL}/x?api_key={in_url}"),
        interaction(ASK, TEXT, sent_headers={"Authorization": [f"Bearer {in_header}"]}),
    )
    save_recording("out.jsonl", read_recordings(path)[0])
    written = Path("out.jsonl").read_text()
    assert "ferry leave" in written
    assert in_header not in written
    assert in_url not in written


def test_a_cassette_is_never_replaced(cli):
    before = (path := cassette(PLAIN)).read_bytes()
    with pytest.raises(hl.UsageError, match="will not write"):
        save_recording(path, read_recordings(path)[0])
    assert path.read_bytes() == before


def in_yaml(text):
    Path("calls.yaml").write_text(f"interactions:\n- request:\n    body: {text}\nversion: 1\n")
    return Path("calls.yaml")


REFUSED = {
    "line 3: the tag !!python/object/apply:builtins.iter": lambda: in_yaml(
        "!!python/object/apply:builtins.iter [[]]"
    ),
    "not valid YAML": lambda: in_yaml("'cut"),
    "nested deeper": lambda: in_yaml("[" * 200 + "]" * 200),
    "an alias": lambda: in_yaml("&a [*a]"),
    "it lacks 'response'": lambda: in_yaml("null"),
    "cannot be unpacked as br": lambda: cassette(
        interaction(ASK, b"\x1b\xff", {"content-encoding": ["br"]})
    ),
    "reply was not saved": lambda: har(answered(ENTRY, content={"size": 90})),
    "request to a model was not saved": lambda: har(
        {**ENTRY, "request": {"method": "POST", "url": URL, "bodySize": 90}}
    ),
}


@pytest.mark.parametrize("complaint", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(cli, complaint):
    done = cli("diagnose", REFUSED[complaint]())
    assert done.exit_code == 2
    assert complaint in " ".join(done.output.split())


def test_skip_bad_loses_only_the_call(cli):
    done = cli("diagnose", har(answered(ENTRY, content={"size": 90}), ENTRY), "--skip-bad")
    assert "1 model call" in done.output
    assert "Skipped 1" in done.output


PROGRAM = f"""
import json, sys, urllib.request
body = {{"model": "m", "messages": [{{"role": "user", "content": sys.argv[1]}}]}}
reply = json.load(urllib.request.urlopen("{URL}", json.dumps(body).encode()))
assert "neuf" in reply["choices"][0]["message"]["content"]
"""


@pytest.mark.parametrize("form", ["gzipped", "HAR"])
def test_the_proxy_answers_from_it(cli, form):
    with hl.model_proxy(replay=FILES[form]()) as url:
        reply = requests.post(f"{url}/v1/chat/completions", json=ASK, timeout=10)
    assert reply.json() == REPLY


def test_checks_are_learned_from_cassettes(cli):
    Path("saved").mkdir()
    for place in ("ferry", "bus", "tram", "train", "plane", "coach", "barge", "cable car"):
        ask = {"model": "m", "messages": [{"role": "user", "content": f"Find the {place}."}]}
        cassette(interaction(ask, TEXT), name=f"saved/{place}.yaml")
    done = cli("learn", "saved", "-o", "checks.json")
    assert done.exit_code == 0, done.output
    assert json.loads(Path("checks.json").read_text())["learned_from"]["runs"] == 8


def test_a_cassette_is_replayed(cli):
    Path("app.py").write_text(PROGRAM)
    replay = ("replay", FILES["gzipped"](), "--allow-effects", "--", sys.executable, "app.py")
    same = cli(*replay, "When does the ferry leave?")
    assert same.exit_code == 0, same.output
    assert cli(*replay, "When does the bus leave?").exit_code == 1
