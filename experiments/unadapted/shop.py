"""What the agents share: their instructions, their tools' data, and the customers' questions."""

import json

INSTRUCTIONS = (
    "You answer questions about our shop. Look up the price and then the stock. "
    "Never promise a delivery date. Give prices in euros."
)
CENTS = {"ink": 450, "jam": 325, "tea": 780, "oil": 1290, "nib": 95, "map": 1550}
STOCK = {"ink": 3, "jam": 5, "tea": 12, "oil": 7, "nib": 40, "map": 2}
QUESTIONS = [f"What does <{item}> cost, and is it there?" for item in CENTS]
MOST_MESSAGES = 20
LONGEST_OLD_RESULT = 2000


def price_of(item):
    return json.dumps({"item": item, "euros": CENTS[item] / 100, "tax_included": True})


def stock_of(item):
    return json.dumps({"item": item, "left": STOCK[item], "shelf": "A"})
