"""What `watch` says when its command has ended."""

from collections.abc import Iterable, Iterator

from harness_lab.adapters.watching.launch import Watched
from harness_lab.cli.report.screen import Listing, Part
from harness_lab.core.values.describe import counted, shorten

_MOST_LISTED = 5


def watch_parts(watched: Watched, output: str | None, steps: Iterable[str]) -> Iterator[Part]:
    """The counts, the commonest faults, and what went wrong with the watching."""
    counts = watched.counts
    apis = {key.removeprefix("api "): n for key, n in sorted(counts.items()) if key[:4] == "api "}
    if apis:
        calls = counted(sum(apis.values()) - counts["retries"], "model call")
        seen = f"{calls} ({', '.join(apis)}) in {counted(counts['runs'], 'run')}"
        faulty = counts["runs with a fault"]
        yield f"harness-lab: saw {seen}; {f'{faulty} with a' if faulty else 'no'} fault."
    else:
        yield from _nothing_seen(watched)
    faults = [
        [f"  {shorten(fault, 300)}" + (f" ({times} times)" if times > 1 else "")]
        for fault, times in watched.faults.most_common()
    ]
    yield Listing("fault", faults, _MOST_LISTED)
    absent = (name for name in steps if not counts[f"found {name}"])
    troubles = [f"--step {name}: the program defined no such function." for name in absent]
    items = [[f"harness-lab: {shorten(each, 300)}"] for each in (*troubles, *watched.troubles)]
    yield Listing("problem", items, _MOST_LISTED, vital=True)
    if counts["stored"]:
        yield f"Wrote {counted(counts['stored'], 'trace')} to {output}"
    elif apis and not output:
        yield "Nothing was stored. Give -o FILE to keep the runs for compare, learn and diagnose."


def _nothing_seen(watched: Watched) -> Iterator[str]:
    yield "harness-lab: saw no model call."
    if watched.counts["processes"]:
        yield "  It sees OpenAI, Anthropic and Gemini APIs over httpx, httpx2, requests or aiohttp."
        yield "  If the model is mocked or local, name its function: --step NAME=model."
    else:
        yield "  No Python process reported: none ran, or it was killed or ignores PYTHONPATH."
        yield "  In such a Python program, call harness_lab.watch(FILE)."
    yield "  For another language or HTTP client, put `harness-lab proxy` in front of the model."
