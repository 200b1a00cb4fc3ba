"""A fault-injection bench for LLM agent harnesses.

The names below, `harness_lab.checks`, `harness_lab.workflow` and `harness_lab.testing` are the
public interface. They load on first use, so that importing the package is quick.

`watch -- pytest` imports it before pytest does, which would warn without PYTEST_DONT_REWRITE.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness_lab.core.version import __version__ as __version__

if TYPE_CHECKING:
    from harness_lab import checks as checks
    from harness_lab.adapters.attach import attach as attach
    from harness_lab.adapters.conversation import log_bench as log_bench
    from harness_lab.adapters.proxy.mcp_proxy import mcp_proxy as mcp_proxy
    from harness_lab.adapters.proxy.model_proxy import model_proxy as model_proxy
    from harness_lab.adapters.watching.watching import watch as watch
    from harness_lab.analysis.targets import load_bench as load_bench
    from harness_lab.chat.logs.traces import record as record
    from harness_lab.chat.logs.users_readers import log_reader as log_reader
    from harness_lab.core.errors import UsageError as UsageError
    from harness_lab.core.records.finding import Diagnosis as Diagnosis
    from harness_lab.core.records.finding import Finding as Finding
    from harness_lab.core.records.run import Run as Run
    from harness_lab.core.values.redaction import redact as redact
    from harness_lab.runtime.layer import layer as layer
    from harness_lab.runtime.recorder import Violation as Violation
    from harness_lab.runtime.running import arun as arun
    from harness_lab.runtime.running import run as run
    from harness_lab.sweep.bench import Bench as Bench
    from harness_lab.sweep.engine.plan import Fault as Fault
    from harness_lab.sweep.engine.results import Results as Results
    from harness_lab.sweep.faults.catalogue import operator as operator

_HOMES = {
    "Bench": "sweep.bench",
    "Diagnosis": "core.records.finding",
    "Fault": "sweep.engine.plan",
    "Finding": "core.records.finding",
    "Results": "sweep.engine.results",
    "Run": "core.records.run",
    "UsageError": "core.errors",
    "Violation": "runtime.recorder",
    "arun": "runtime.running",
    "attach": "adapters.attach",
    "layer": "runtime.layer",
    "load_bench": "analysis.targets",
    "log_bench": "adapters.conversation",
    "log_reader": "chat.logs.users_readers",
    "mcp_proxy": "adapters.proxy.mcp_proxy",
    "model_proxy": "adapters.proxy.model_proxy",
    "operator": "sweep.faults.catalogue",
    "record": "chat.logs.traces",
    "redact": "core.values.redaction",
    "run": "runtime.running",
    "watch": "adapters.watching.watching",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "checks":
        return import_module(f"{__name__}.checks")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "checks"]
