"""A provider's 400 is the fault of the part that it names. A 401 is no layer's."""

import json
from http.server import BaseHTTPRequestHandler

import anthropic
import openai
import pydantic_ai
import pytest
from proxy.upstreams import ScriptedModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from request.sources import Shop, spans

import harness_lab as hl
from harness_lab.chat.refusals import error_in_body, error_in_text

ASK = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}


@pytest.mark.parametrize(
    ("message", "param", "part"),
    [
        ("This model's maximum context length is 128000 tokens.", "messages", "history"),
        ("Invalid schema for function 'f': bad.", "tools[0].function.parameters", "tools"),
        ("Unsupported value: 'temperature' does not support 0.2.", "temperature", "settings"),
        ("No tool output found for function call c1.", "input", "history"),
        ("'tool_choice' is only allowed when 'tools' are specified.", None, "settings"),
        ("prompt is too long: 210000 tokens > 200000 maximum", None, "history"),
        ("input length and `max_tokens` exceed context limit", None, "history"),
        ("messages.1.content.0.thinking.signature: Field required", None, "history"),
        ("tools.0.custom.input_schema: Field required", None, "tools"),
        ("system: text content blocks must be non-empty", None, "instructions"),
        ("max_tokens: 99999 > 8192, which is the maximum", None, "settings"),
        ("* GenerateContentRequest.tools[0].function_declarations[0].name: Invalid", None, "tools"),
        ("* GenerateContentRequest.contents: contents is not specified", None, "history"),
        ("The input token count (9) exceeds the maximum number allowed (8).", None, "history"),
        ("API key not valid. Please pass a valid API key.", None, "credentials"),
        ("The system could not process your input.", None, "request"),
        ("The model `m` does not take these messages.", "model", "model name"),
        ("Your credit balance is too low to access the API.", None, "credit"),
    ],
)
def test_the_part_that_an_error_names(message, param, part):
    body = {"error": {"message": message, "type": "invalid_request_error", "param": param}}
    assert error_in_body(400, json.dumps(body)).part == part
    assert error_in_text("BadRequestError", f"Error code: 400 - {body}").part == part
    assert error_in_body(500, body).part is None


@pytest.mark.parametrize(
    ("status", "message", "layer", "rule"),
    [
        (400, "prompt is too long", "context", "request_refused"),
        (400, "tools.0.name: bad", "prompt", "request_refused"),
        (400, "Something is wrong.", None, "request_refused"),
        (404, "model: m", None, "setup"),
        (401, "invalid x-api-key", None, "setup"),
        (403, "forbidden", None, "setup"),
    ],
)
def test_every_source_blames_the_same_layer(status, message, layer, rule, cli, tmp_path):
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    class Refuses(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    server = ScriptedModel()
    server.RequestHandlerClass = Refuses

    def ask(url):
        with anthropic.Anthropic(base_url=url, api_key="none") as client:
            return client.messages.create(**ASK)

    def through_proxy(url):
        with hl.model_proxy(url) as own:
            return ask(own)

    client = openai.AsyncOpenAI(base_url=server.url, api_key="none")
    agent = pydantic_ai.Agent(OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client)))
    entries = [hl.layer("model")(ask), through_proxy, hl.attach(agent, cases=["x"]).entry]
    found = [hl.run(entry, server.url).findings[0].to_dict() for entry in entries]
    server.shutdown()
    server.server_close()
    path = spans(Shop(), tmp_path, error=f"Error code: {status} - {body}")
    cli("diagnose", path, "--json", tmp_path / "out.json")
    found.append(json.loads((tmp_path / "out.json").read_text())["diagnoses"][0]["findings"][0])
    assert [finding["layer"] for finding in found] == [layer] * 4
    assert rule is None or {finding["rule"] for finding in found} == {rule}
