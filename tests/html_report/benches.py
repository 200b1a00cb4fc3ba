"""Small harnesses for the tests of the page."""

import itertools
import time

import harness_lab as hl

MARKUP = "</script><img src=x onerror=alert()><!--"
KEY = "sk-proj-" + "Fake0" * 8


@hl.layer("<b>tool</b>", step=f"fetch{MARKUP}")
def fetch(case):
    return {"page": MARKUP, "token": KEY, KEY: 1, "long": "x" * 1989 + " " + KEY, "staff": 4711}


@hl.layer("verify")
def read(result):
    if not result:
        raise ValueError(f"{MARKUP} {KEY}")
    return result


hostile = hl.Bench(lambda case: read(fetch(case)), cases=[KEY], notes=[MARKUP + KEY])
broken = hl.Bench(lambda case: fetch(case) and read(None), cases=[KEY])


@hl.layer("context")
def trim(messages):
    return messages[:1] + messages[1:][-2:]


@hl.layer("model")
def model(messages):
    if messages[-1]["role"] == "tool":
        return {"role": "assistant", "content": "It is 21 degrees in Bern."}
    call = {"id": "c1", "function": {"name": "weather", "arguments": '{"city": "Bern"}'}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


@hl.layer("tool")
def weather(city):
    return {"degrees": 21}


def agent(question):
    history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
    history.append(model(trim(history)))
    history.append({"role": "tool", "tool_call_id": "c1", "content": str(weather(city="Bern"))})
    return model(trim(history))


looping = hl.Bench(agent, cases=["How warm is it?"])

calls = {"live": 0}
mood = {"trials": itertools.count(), "later": None}


@hl.layer("model", costly=True)
def paid(text):
    calls["live"] += 1
    return {"words": len(text)}


costly = hl.Bench(paid, cases=["some text"])


def fickle_harness(case):
    """Under a fault it behaves one way the first time, and as `mood` says after that."""
    answer = weather(case)
    if answer is None and next(mood["trials"]):
        return mood["later"]()
    return answer


def spin():
    while True:
        weather("Bern")


def stall():
    time.sleep(30)


fickle = hl.Bench(fickle_harness, cases=["Bern"])
runaway = hl.Bench(
    lambda case: weather(case) or calls.update(live=calls["live"] + 1) or spin(), cases=["Bern"]
)

# The contract of `find_order` lets anything through in these cases.
unchecked = set()


@hl.layer("tool", relation=lambda order, number: bool(order) or number in unchecked)
def find_order(number):
    return {"id": number, "note": "words " * 1000, "price": 7, "terms": "words " * 1000 + "END"}


@hl.layer("tool")
def find_user(number):
    return {"since": 1990 + number}


shop = hl.Bench(lambda n: [find_order(n), find_user(n), weather(n)], cases=[0, 1, 2, 3])
ticks = itertools.count()


@hl.layer("context")
def recall(case):
    return [case]


wordy = hl.Bench(lambda case: [recall(case), "la" * next(ticks)][1], cases=["hello"])
