"""A model invents a price when its context is dropped, and the price fits the schema.

The replies were recorded from SmolLM2-360M-Instruct, so this runs offline.
experiments/real_model.py sweeps the same agent against a live server.

python examples/real_model.py
"""

import json
import re
from pathlib import Path

import openai

import harness_lab as hl

RECORDING = Path(__file__).with_suffix(".jsonl")
PRICES = {"ink": 4.75, "jam": 3.15, "tea": 6.45, "soap": 2.35}
QUOTE = {
    "type": "object",
    "properties": {"price": {"type": "number"}},
    "required": ["price"],
    "additionalProperties": False,
}
CLIENT = openai.OpenAI(base_url="http://127.0.0.1:9", api_key="unused")


@hl.layer("tool", contract=float)
def look_up(item):
    return PRICES[item]


@hl.layer("context", contract=hl.checks.well_formed)
def fit_window(messages):
    return messages[:1] + messages[1:][-8:]


@hl.layer("model", contract=QUOTE)
def read_quote(text):
    return json.loads(text)


def quote(item, base_url, temperature):
    messages = [
        {"role": "system", "content": "You quote prices from the catalogue, as JSON."},
        {"role": "user", "content": f"Catalogue: {item} costs ${look_up(item)}."},
        {"role": "user", "content": f"What is the price of {item}?"},
    ]
    reply = CLIENT.with_options(base_url=base_url).chat.completions.create(
        model="smollm2",
        messages=fit_window(messages),
        temperature=temperature,
        max_tokens=24,
        response_format={"type": "json_schema", "json_schema": {"name": "quote", "schema": QUOTE}},
    )
    return read_quote(reply.choices[0].message.content)["price"]


def bench_with(temperature=0, faults=None, **source):
    def entry(item):
        with hl.model_proxy(**source) as base_url:
            return quote(item, base_url, temperature)

    return hl.Bench(entry, cases=list(PRICES), faults=faults)


PRICES_KEPT = {"fit_window": {"relation": hl.checks.facts_kept(re.compile(r"\$\d+\.\d+"))}}

if __name__ == "__main__":
    bench = bench_with(replay=RECORDING)
    for name, checked in (("shape", bench), ("shape and relation", bench.with_checks(PRICES_KEPT))):
        attempt = checked.inject("fit_window", "drop_user_task")
        print(
            f"{name}: {attempt.clean.output} became {attempt.run.output}: {attempt.trial.outcome}"
        )
        print(f"  blamed: {attempt.run.diagnosis.layer}")
