"""A five-step harness with no checks. SHOP_BUG names the step that gets a bug."""

import itertools
import json
import os
import time
import uuid

import harness_lab as hl

ORDERS_OF_TAGS = itertools.cycle(itertools.permutations(range(6)))


def bug(step):
    return os.environ.get("SHOP_BUG") == step


@hl.layer("prompt")
def ask(case):
    name = case["name"].replace("&", "&amp;") if bug("prompt") else case["name"]
    return {"text": f"Bill {name}", "rows": case["rows"], "request": uuid.uuid4().hex}


@hl.layer("tool")
def fetch(request):
    print("fetching")
    rows = [{"sku": sku, "price": 2.5 * sku + bug("tool")} for sku in request["rows"]]
    return json.dumps({"rows": rows, "request": request["request"], "at": int(time.time())})


@hl.layer("context")
def parse(raw):
    rows = json.loads(raw)["rows"]
    return rows[:-1] if bug("context") else rows


@hl.layer("guardrail")
def screen(rows):
    tags = list(next(ORDERS_OF_TAGS))
    return {"rows": str(rows) if bug("guardrail") else rows, "tags": tags}


@hl.layer("verify")
def audit(screened):
    verdicts = [row["price"] > 0 for row in screened["rows"]]
    return {"verdicts": [] if bug("verify") else verdicts}


def shop(case):
    return audit(screen(parse(fetch(ask(case)))))


def order(seed):
    return {"name": f"Ash & Co {seed}", "rows": [seed + 1 + row for row in range(2 + seed % 3)]}


bench = hl.Bench(shop, cases=order)
