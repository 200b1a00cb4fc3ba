"""Wire faults on a client that streams. The model's reply is a recording, so this runs offline.

python examples/model_proxy.py
harness-lab sweep examples/model_proxy.py --layers model --persistence both
"""

from pathlib import Path

import openai

import harness_lab as hl

RECORDING = Path(__file__).with_suffix(".jsonl")
CLIENT = openai.OpenAI(base_url="http://127.0.0.1:9", api_key="unused")


def agent(question, base_url):
    chunks = CLIENT.with_options(base_url=base_url).chat.completions.create(
        model="smollm2", messages=[{"role": "user", "content": question}], stream=True
    )
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def entry(question):
    with hl.model_proxy(replay=RECORDING) as base_url:
        return agent(question, base_url)


bench = hl.Bench(entry, cases=["What is the capital of France? Answer in one sentence."])

if __name__ == "__main__":
    for trial in bench.sweep(modes="bare,contract", layers="model").trials:
        print(f"{trial.mode:9}{trial.operator:21}{trial.outcome}")
