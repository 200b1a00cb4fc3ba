import pytest

from harness_lab import UsageError
from harness_lab.workflow import ChatModel, ModelError
from harness_lab.workflow.asking import Unreadable, object_in, reply_with

REQUEST = {"messages": [{"role": "user", "content": "hi"}]}


def test_sends_the_name_and_key_and_counts_tokens(serve, monkeypatch):
    monkeypatch.setenv("HARNESS_LAB_API_KEY", "test-key")
    server = serve(lambda _: reply_with("hello"))
    model = ChatModel(server.url + "/", "small")
    assert model(REQUEST) == model(REQUEST) == reply_with("hello")
    path, headers, body = server.seen[0]
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", "Bearer test-key")
    assert body == {"model": "small", **REQUEST}
    assert (model.prompt_tokens, model.completion_tokens) == (20, 6)


@pytest.mark.parametrize(
    ("answer", "error", "requests"),
    [
        ((500, "busy"), ModelError, 3),
        ((429, "slow down"), ModelError, 3),
        ((400, "too long"), ModelError, 1),
        ((200, "<html>"), ModelError, 1),
        ((200, '{"error": {"message": "no"}}'), ModelError, 1),
        ((401, "bad key"), UsageError, 1),
        ((302, ""), UsageError, 1),
    ],
)
def test_only_a_busy_server_is_asked_again_and_no_redirect_is_followed(
    serve, answer, error, requests
):
    server = serve(lambda _: answer)
    with pytest.raises(error):
        ChatModel(server.url)(REQUEST)
    assert len(server.seen) == requests


def test_a_server_that_is_gone_is_named(serve):
    server = serve(None)
    server.shutdown()
    server.server_close()
    with pytest.raises(UsageError, match="cannot reach the model"):
        ChatModel(server.url)(REQUEST)


@pytest.mark.parametrize("url", ["", "127.0.0.1:80/v1", "file:///v1", "http://127.0.0.1:x/v1"])
def test_refuses_what_is_no_web_address(url):
    with pytest.raises(UsageError, match="URL looks like"):
        ChatModel(url)


@pytest.mark.parametrize(
    "text",
    [
        '{"amount": 1250, "note": "a } b"}',
        'Sure!\n```json\n{"amount": 1250, "note": "a } b",}\n```\nAnything {else}?',
        "{amount: 1250, 'note': \"a } b\"}",
    ],
)
def test_reads_an_object_leniently(text):
    assert object_in(reply_with(text)) == {"amount": 1250, "note": "a } b"}


def test_no_cut_of_a_reply_is_ever_completed():
    whole = '{"note": "a \\"}\\" b", "inner": {"x": 1}, "amount": 1250}'
    assert object_in(reply_with(whole))["amount"] == 1250
    for end in range(len(whole)):
        with pytest.raises(Unreadable):
            object_in(reply_with(whole[:end]))
    with pytest.raises(Unreadable, match="token limit"):
        object_in({**reply_with('{"amount": 12}'), "finish_reason": "length"})
