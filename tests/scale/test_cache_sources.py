"""The cache with real SDKs and frameworks, against a local server that counts its requests."""

import http.server
import json
import threading

import openai
import pytest

import harness_lab as hl

KEY = "Zq8localTestKey4471x"


@pytest.fixture
def server():
    class Model(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append(self.rfile.read(int(self.headers["content-length"])))
            message = {"role": "assistant", "content": "4.5"}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            reply = {"id": "r", "object": "chat.completion", "created": 1, "model": "m"}
            body = json.dumps({**reply, "choices": [choice]})
            head = "HTTP/1.0 200 OK\r\ncontent-type: application/json\r\n\r\n"
            self.wfile.write((head + body).encode())

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model)
    server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def ask(client, model, question):
    messages = [{"role": "user", "content": question}]
    return client.chat.completions.create(model=model, messages=messages)


def declared(url, name):
    client = openai.OpenAI(base_url=url, api_key=KEY)
    step = hl.layer("model", step="sdk", costly=True)(lambda question: ask(client, name, question))
    return hl.Bench(lambda question: step(question).choices[0].message.content, cases=["ink?"])


def callable_(url, name):
    client = openai.OpenAI(base_url=url, api_key=KEY)
    return hl.attach(lambda q: ask(client, name, q).choices[0].message.content, cases=["ink?"])


def proxied(url, name):
    client = openai.OpenAI(base_url=url, api_key=KEY)

    def entry(question):
        with hl.model_proxy(url) as proxy:
            client.base_url = proxy
            return ask(client, name, question).choices[0].message.content

    return hl.Bench(entry, cases=["ink?"])


def pydantic_ai(url, name):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(name, provider=OpenAIProvider(base_url=url, api_key=KEY))
    return hl.attach(Agent(model), cases=["ink?"], costly=True)


def openai_agents(url, name):
    import agents

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel(name, openai.AsyncOpenAI(base_url=url, api_key=KEY))
    return hl.attach(agents.Agent("clerk", model=model), cases=["ink?"], costly=True)


def langgraph(url, name):
    from langchain.agents import create_agent
    from langchain_core.language_models import SimpleChatModel

    client = openai.OpenAI(base_url=url, api_key=KEY)

    class Chat(SimpleChatModel):
        model: str
        _llm_type = property(lambda _: "local")

        def _call(self, messages, *_, **__):
            return ask(client, self.model, str(messages[-1].content)).choices[0].message.content

    agent = create_agent(Chat(model=name), [])
    return hl.attach(agent, cases=["ink?"], costly=True)


@pytest.mark.parametrize(
    "bench_of", [declared, callable_, proxied, pydantic_ai, openai_agents, langgraph]
)
def test_only_another_model_is_asked_again(bench_of, server, tmp_path):
    def sweep(model):
        server.seen.clear()
        bench = bench_of(server.url, model)
        results = bench.sweep(cache=tmp_path, modes="contract", faults="cut_text")
        return results, len(server.seen)

    first, paid = sweep("small")
    second, again = sweep("small")
    assert first.trials and paid >= 4
    assert (second.trials, again) == (first.trials, 0), first.notes
    assert sweep("large")[1] == paid
    assert not any(KEY in file.read_text() for file in tmp_path.rglob("*.json"))


def test_workers_do_not_repeat_the_clean_runs_of_an_attached_agent(server, cli):
    with open("paying_agent.py", "w") as file:
        file.write(
            "import httpx, harness_lab as hl\n"
            "def ask(text):\n"
            "    body = {'model': 'm', 'messages': [{'role': 'user', 'content': text}]}\n"
            f"    return httpx.post('{server.url}/chat/completions', json=body).text\n"
            "bench = hl.attach(ask, cases=['ink?'])\n"
        )
    flags = "--modes=contract", "--faults=cut_text", "--workers=2", "--json=r.json"
    assert cli("sweep", "paying_agent.py", *flags).exit_code == 0
    assert len(server.seen) == hl.Results.load("r.json").live_calls["made"] > 0


def test_a_damaged_tool_call_has_one_id_whether_its_reply_is_live_or_cached(tmp_path):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def model(messages, _):
        call = ToolCallPart("read", {"page": 100 * len(messages)})
        return ModelResponse([call if len(messages) < 5 else TextPart("done")])

    def read(page: int) -> int:
        return page

    bench = hl.attach(Agent(FunctionModel(model), tools=[read]), cases=["ink?"], costly=True)
    options = {"modes": "bare", "layers": "model", "faults": "change_number", "cache": tmp_path}
    first, second = (bench.sweep(**options).live_calls for _ in range(2))
    assert first["made"] > first["in_clean_runs"] and second["made"] == 0
