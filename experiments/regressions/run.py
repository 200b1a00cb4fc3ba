"""Scores `compare`, `replay` and `--blame` on real regressions: python run.py [NAME ...]

`harness-lab` and `uv` must be on the PATH. Each release gets an environment of its own.
first_try.json has the results of the first run, before any fix that these bugs led to.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from bugs import BUGS, Bug
from model import serving

HERE = Path(__file__).resolve().parent
MOST_CULPRITS = 4
SETTINGS = {
    "OPENAI_API_KEY": "dummy",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_OFFLINE": "1",
}


def command_for(bug: Bug, side: str, environments: Path) -> list[str]:
    folder = environments / f"{bug.name}-{side}"
    if not (ready := folder / "ready").exists():
        subprocess.run(["uv", "venv", "-q", "--clear", "--python", "3.11", folder], check=True)
        install = ["uv", "pip", "install", "-q", "--python", folder, "--exclude-newer", bug.date]
        subprocess.run([*install, *getattr(bug, side)], check=True)
        ready.touch()
    return [str(folder / "bin" / "python"), str(HERE / "programs" / f"{bug.name}.py")]


class Lab:
    """Runs harness-lab in a folder of its own."""

    def __init__(self, folder: Path, url: str) -> None:
        self._folder = folder
        self._env = os.environ | SETTINGS | {"OPENAI_BASE_URL": url, "LLM_USER_PATH": str(folder)}

    def run(self, *words: str) -> int:
        command = ["harness-lab", *words]
        done = subprocess.run(command, cwd=self._folder, env=self._env, capture_output=True)
        return done.returncode

    def result(self, command: str, *words: str) -> dict[str, Any]:
        (out := self._folder / "out.json").unlink(missing_ok=True)
        status = self.run(command, "--json", str(out), *words)
        found = json.loads(out.read_text()) if out.exists() else {"incidents": []}
        return {"exit": status, **found}


def results_for(bug: Bug, environments: Path) -> dict[str, Any]:
    good, bad = (["--", *command_for(bug, side, environments)] for side in ("good", "bad"))
    with tempfile.TemporaryDirectory() as folder:
        with serving(bug.script) as url:
            lab = Lab(Path(folder), url)
            for name, command in (("good", good), ("again", good), ("bad", bad)):
                lab.run("watch", "-o", f"{name}.jsonl", *command)
        lab.run("replay", "good.jsonl", "--update", *good)
        return {
            "compare": lab.result("compare", "good.jsonl", "bad.jsonl"),
            "compare unchanged": lab.result("compare", "good.jsonl", "again.jsonl"),
            "replay": lab.result("replay", "good.jsonl", *bad),
            "replay unchanged": lab.result("replay", "good.jsonl", *good),
            "blame": lab.result("replay", "good.jsonl", "--blame", *bad),
        }


def marks_of(bug: Bug, results: dict[str, Any]) -> dict[str, bool]:
    """Only the first incident counts."""
    marks = {}
    for command in ("compare", "replay"):
        layers = [incident["layer"] for incident in results[command]["incidents"][:1]]
        marks[f"{command} sees"] = results[command]["exit"] == 1 and bool(layers)
        marks[f"{command} layer"] = any(layer in bug.layers for layer in layers)
        marks[f"{command} quiet"] = results[f"{command} unchanged"]["exit"] == 0
    culprits = [each for first in results["blame"]["incidents"][:1] for each in first["culprits"]]
    is_named = any(each["confirmed"] and each["file"] in bug.files for each in culprits)
    return marks | {"blame": is_named and len(culprits) <= MOST_CULPRITS}


def show(bug: Bug, results: dict[str, Any], marks: dict[str, bool]) -> None:
    print(f"{bug.name}: fails {[name for name, holds in marks.items() if not holds]}")
    for command in ("compare", "replay", "blame"):
        for first in results[command]["incidents"][:1]:
            print(f"  {command}: {first['layer']}: {first['what']}")
            for each in first["culprits"]:
                standing = each["role"] if each["confirmed"] else "suspect"
                print(f"    {standing} {each['file']} {each['lines']} {each['function']}")
    print(f"  replays for --blame: {results['blame'].get('blame', {}).get('replays')}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    default = Path(tempfile.gettempdir(), "harness-lab-releases")
    parser.add_argument("--environments", type=Path, default=default)
    parser.add_argument("--json", type=Path, help="write every command's result here")
    options = parser.parse_args()
    results, marks = {}, []
    for bug in BUGS:
        if bug.name in options.names or not options.names:
            results[bug.name] = results_for(bug, options.environments.resolve())
            marks.append(marks_of(bug, results[bug.name]))
            show(bug, results[bug.name], marks[-1])
            if options.json:
                options.json.write_text(json.dumps(results, indent=1))
    for name in marks[0] if marks else ():
        print(f"{name}: {sum(each[name] for each in marks)} of {len(marks)}")


if __name__ == "__main__":
    main()
