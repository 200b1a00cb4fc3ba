import shutil
import sys
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.exits import Exit
from harness_lab.cli.options import checks_option, json_option, redact_option
from harness_lab.core.errors import UsageError, unknown_name

if TYPE_CHECKING:
    from harness_lab.adapters.proxy.changed_requests import ChangedRequest
    from harness_lab.adapters.proxy.watch import Standalone
    from harness_lab.core.records.finding import Diagnosis
    from harness_lab.sweep.faults.model import Operator

_FAMILIES = {False: ("model reply", "message list"), True: ("MCP reply",)}


@click.command("proxy", context_settings={"allow_interspersed_args": False})
@click.option("--upstream", metavar="URL", help="The base URL of the model API to forward to.")
@click.option("--record", metavar="FILE", help="Add each request and its reply to this file.")
@click.option("--replay", metavar="FILE", help="Answer from this recording, with no network.")
@click.option("--host", help="The address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: any that is free.")
@click.option("--mcp", is_flag=True, help="Wrap the MCP server that COMMAND starts, on stdio.")
@click.option("--fault", metavar="OPERATOR", help="Inject this; `harness-lab faults` lists them.")
@click.option(
    "--call",
    "calls",
    type=click.IntRange(0),
    multiple=True,
    help="Hit only this request, from 0. May be repeated. Default: every one.",
)
@click.option("--seed", type=int, default=0, help="Decides the choices that the operator makes.")
@checks_option
@json_option
@redact_option
@click.argument("server", nargs=-1, metavar="[-- COMMAND...]")
def command(
    mcp: bool,
    server: tuple[str, ...],
    fault: str | None,
    calls: tuple[int, ...],
    seed: int,
    checks: str | None,
    json_file: str | None,
    **for_models: Any,
) -> None:
    """Check, record, replay or break the traffic to a model or an MCP server.

    \b
    harness-lab proxy --upstream http://127.0.0.1:8000/v1 --record run.jsonl
    harness-lab proxy --replay run.jsonl --fault http_500 --call 0
    harness-lab proxy --mcp --fault mcp_tool_error -- python server.py

    The model proxy prints the base URL for the client, and serves until Ctrl-C or SIGTERM.
    Findings go to standard error. A replay goes on past a changed request, and names it at the end.
    The exit code is 1 if there was a finding or such a request.
    """
    from harness_lab.adapters.proxy.watch import Standalone
    from harness_lab.checks.checkset import CheckSet

    _refuse_mixed_options(mcp, server, for_models)
    if calls and fault is None:
        raise UsageError("--call says where a fault hits; name the fault with --fault")
    findings = _Findings(json_file)
    operator = None if fault is None else _operator(fault, mcp)
    watching = Standalone(findings.add, CheckSet.of(checks), operator, calls, seed)
    try:
        if mcp:
            if shutil.which(server[0]):
                findings.begin()
            code = _wrap_server(server, watching)
        else:
            code = _serve_models(watching, findings, **for_models)
    finally:
        findings.save()
    sys.exit(code or (Exit.FOUND if findings.any else Exit.FINE))


def _refuse_mixed_options(mcp: bool, server: tuple[str, ...], for_models: dict[str, Any]) -> None:
    if mcp != bool(server):
        raise UsageError("an MCP server is wrapped like this: harness-lab proxy --mcp -- COMMAND")
    if mcp and (given := [name for name, value in for_models.items() if value is not None]):
        raise UsageError(f"--{given[0]} is for the model proxy, and does not go with --mcp")


def _operator(name: str, mcp: bool) -> "Operator":
    from harness_lab.sweep.faults.catalogue import operators

    usable = {key: op for key, op in operators().items() if op.family in _FAMILIES[mcp]}
    if name not in usable:
        raise unknown_name("MCP operator" if mcp else "wire operator", name, usable)
    return usable[name]


class _Findings:
    """Each finding is saved at once, because an MCP client may kill its server without warning."""

    def __init__(self, json_file: str | None) -> None:
        self._json_file = json_file
        self._diagnoses: dict[int, Diagnosis] = {}
        self._has_begun = False
        self.changed: list[ChangedRequest] = []

    def begin(self) -> None:
        """A proxy that cannot start leaves the findings of an earlier one as they are."""
        self._has_begun = True
        self.save()

    @property
    def any(self) -> bool:
        return any(diagnosis.detected for diagnosis in self._diagnoses.values())

    def add(self, number: int, diagnosis: "Diagnosis", injected: str | None) -> None:
        self._diagnoses[number] = diagnosis
        if injected:
            click.echo(f"harness-lab: request {number}: injected {injected}", err=True)
        if diagnosis.detected is not False:
            blame = (
                f"{diagnosis.layer} by {diagnosis.channel}" if diagnosis.layer else "cannot tell"
            )
            click.echo(f"harness-lab: request {number}: {blame}: {diagnosis.message}", err=True)
            self.save()

    def save(self) -> None:
        from harness_lab.core.files.writing import write_json

        if self._json_file and self._has_begun:
            rows = ({**d.to_dict(), "request": n} for n, d in sorted(self._diagnoses.items()))
            changed = [each._asdict() for each in self.changed]
            write_json(self._json_file, {"format": 1, "diagnoses": rows, "changed": changed})


def _wrap_server(server: tuple[str, ...], watching: "Standalone") -> int:
    import asyncio
    from functools import partial

    from harness_lab.adapters.proxy.mcp_proxy import judge_call
    from harness_lab.adapters.proxy.mcp_wrapper import wrap

    return asyncio.run(wrap(server, partial(judge_call, "mcp", watching)))


def _serve_models(watching: "Standalone", findings: _Findings, **options: Any) -> int:
    import asyncio

    from harness_lab.adapters.proxy.changed_requests import report_lines
    from harness_lab.adapters.proxy.mcp_wrapper import on_termination
    from harness_lab.adapters.proxy.model_proxy import ModelProxy
    from harness_lab.analysis.replay.ids import IdFinder
    from harness_lab.cli.report.terminal import safe_line

    proxy = ModelProxy(**options, id_finder=IdFinder)

    async def serve() -> None:
        stop = asyncio.Event()
        with on_termination(stop.set):
            async with proxy.serving(watching) as url:
                findings.changed = proxy.changes
                findings.begin()
                click.echo(url)
                await stop.wait()

    asyncio.run(serve())
    for line in report_lines(proxy.changes):
        click.echo(safe_line(line), err=True)
    proxy.require_whole_recording()
    # Differing from the recording is no detection of a fault that we injected.
    return Exit.FOUND if proxy.changes and watching.fault is None else Exit.FINE
