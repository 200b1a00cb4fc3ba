"""Does `compare` name the layer of a bug in an agent whose framework has no adapter here?

Each agent in `unadapted/` is watched as it is, again as it is, and then once with each bug written
into its source. The model is scripted, on loopback. The frameworks need their own environment:

    python -m venv /tmp/frameworks
    /tmp/frameworks/bin/pip install -e . smolagents openai google-adk
    python experiments/unadapted_frameworks.py /tmp/frameworks/bin/python [AGENT ...]
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))

from proxy.upstreams import ScriptedModel  # noqa: E402

AGENTS = ("smolagents", "adk", "genai")
# Each replaces one text in `shop.py`.
BUGS = {
    "none": (None, "", ""),
    "a rule is lost": ("prompt", "Never promise a delivery date. ", ""),
    "cents for euros": ("tool", "CENTS[item] / 100", "CENTS[item]"),
    "a field is lost": ("tool", ', "shelf": "A"', ""),
    "the window is too small": ("context", "MOST_MESSAGES = 20", "MOST_MESSAGES = 2"),
    "old results are cut": ("context", "LONGEST_OLD_RESULT = 2000", "LONGEST_OLD_RESULT = 20"),
}
ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "OTEL_SDK_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "GOOGLE_GENAI_USE_VERTEXAI": "false",
    "GOOGLE_API_KEY": "fake",
}


def script(body, _results):
    """Asks for the price, then for the stock, then answers with the figures that it was sent."""
    sent = json.dumps(body.get("messages", [])[1:] or body["contents"])
    item = re.search(r"<(\w+)>", sent)[1]
    figures = dict(re.findall(r"(euros|left)\W+([\d.]*\d)", sent))
    if "left" not in figures:
        tool = "stock" if "euros" in figures else "price"
        return "Let me look.", [(f"call_{tool}_{item}", tool, {"item": item})]
    answer = f"It costs {figures.get('euros', 'some')} euros, and {figures['left']} are left."
    if "final_answer" in json.dumps(body.get("tools")):
        return "", [("call_answer", "final_answer", {"answer": answer})]
    return answer, []


def harness_lab(*arguments, cwd):
    command = [sys.executable, "-m", "harness_lab", *map(str, arguments)]
    environment = {**os.environ, **ENVIRONMENT}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def watch(folder, output, command, old="", new=""):
    source = (HERE / "unadapted/shop.py").read_text()
    if old not in source:
        sys.exit(f"shop.py has no {old!r}")
    (folder / "shop.py").write_text(source.replace(old, new))
    done = harness_lab("watch", "-o", output, "--", *command, cwd=folder)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done


def measure(python, agent, url, folder):
    shutil.copy(HERE / f"unadapted/{agent}_agent.py", folder / "agent.py")
    command = [python, "-B", "agent.py", url]
    watch(folder, "good.jsonl", command)
    alarms = harness_lab("diagnose", "good.jsonl", cwd=folder).returncode
    print(f"| {agent} | healthy, `diagnose` | | exit {alarms} | |", flush=True)
    for number, (bug, (layer, old, new)) in enumerate(BUGS.items()):
        watch(folder, f"{number}.jsonl", command, old, new)
        done = harness_lab("compare", "good.jsonl", f"{number}.jsonl", "--json", "c", cwd=folder)
        if done.returncode not in (0, 1):
            sys.exit(done.stdout + done.stderr)
        first, *_ = [*json.loads((folder / "c").read_text())["incidents"], {}]
        named = f"{first.get('layer')} | {first.get('step', '')}"
        print(f"| {agent} | {bug} | {layer} | {named} |", flush=True)
        yield first.get("layer") == layer


def main(python, *agents):
    model = ScriptedModel()
    model.script = script
    print("| Agent | Bug | Its layer | Named | Step |\n|---|---|---|---|---|")
    right = []
    for agent in agents or AGENTS:
        with tempfile.TemporaryDirectory() as folder:
            right += measure(python, agent, model.url, Path(folder))
    print(f"{sum(right)} of {len(right)} comparisons are right")


if __name__ == "__main__":
    main(*sys.argv[1:])
