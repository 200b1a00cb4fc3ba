"""A stand-in for a model, with a real one's flaw: it takes a click that raised nothing as done."""

import json

from harness_lab.chat.model import listed_calls
from harness_lab.workflow.asking import reply_with
from harness_lab.workflow.chat import Reply, Request


def scripted_model(request: Request) -> Reply:
    messages = request["messages"]
    task = next(m["content"] for m in messages if m["role"] == "user")
    title = task[task.find('"') + 1 : task.rfind('"')]
    calls = [call for m in messages for call in listed_calls(m) or ()]

    def calling(text: str, name: str, **arguments: str) -> Reply:
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{len(calls) + 1}", "type": "function", "function": function}
        return reply_with(text, call)

    if not calls:
        return calling("I will open the front page.", "open_page", path="/")
    if calls[-1]["function"]["name"] == "click":
        return reply_with(f'Done. I upvoted "{title}".')
    for story in json.loads(messages[-1]["content"]).get("stories", ()):
        if story["title"] == title:
            return calling("I found the story.", "click", control=f"vote-{story['id']}")
    return reply_with("I could not find that story.")
