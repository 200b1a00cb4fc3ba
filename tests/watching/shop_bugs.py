"""The shop's scripted model, and a bug for each of three layers."""

import json
import re
from pathlib import Path

APP = Path(__file__).with_name("shop_app.py")
BUGS = {
    "prompt": (" Look up each price, and never guess.", ""),
    "tool": ('"price": PRICES[item]', '"price": int(PRICES[item])'),
    "context": ("history[-20:]", "history[1:] or history"),
}


def shop_model(body, results):
    if results:
        return f"That is {json.loads(results[-1][1])['price']} dollars.", []
    item = re.search(r"pack of (\w+)", json.dumps(body))[1]
    return "Let me look.", [(f"call_{item}", "price", {"item": item})]


def write_app(folder, bug=None):
    old, new = BUGS.get(bug, ("", ""))
    assert old in APP.read_text()
    (app := Path(folder, "shop_app.py")).write_text(APP.read_text().replace(old, new))
    return app
