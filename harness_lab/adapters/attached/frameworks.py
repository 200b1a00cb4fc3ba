"""The frameworks that have an adapter, and what happens outside their tested versions."""

import re
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any, NamedTuple

from harness_lab.core.errors import UsageError, missing_extra
from harness_lab.core.values.describe import describe_error, shorten
from harness_lab.runtime.recorder import recorder_of
from harness_lab.runtime.scope import current_scope


class Framework(NamedTuple):
    """`tested` gives each distribution's first tested version, and the first one past them."""

    title: str
    extra: str
    base_class: tuple[str, str]
    tested: dict[str, tuple[str, str]]

    @property
    def package(self) -> str:
        """The adapter's module."""
        return f"harness_lab.adapters.{self.extra.replace('-', '_')}"


FRAMEWORKS = (
    Framework(
        "a compiled LangGraph graph or LangChain agent",
        "langgraph",
        ("langgraph", "Pregel"),
        {"langgraph": ("1.0", "1.4"), "langchain": ("1.2", "2")},
    ),
    Framework(
        "a pydantic-ai agent",
        "pydantic-ai",
        ("pydantic_ai", "Agent"),
        {"pydantic-ai-slim": ("2.71", "3")},
    ),
    Framework(
        "an OpenAI Agents agent",
        "openai-agents",
        ("agents", "Agent"),
        {"openai-agents": ("0.24", "0.29")},
    ),
)


# Anything else that can be called. It needs no extra, and works with any version.
FUNCTION = Framework("any callable", "function", ("collections", "Callable"), {})


def classes_of(value: Any) -> set[tuple[str, str]]:
    """By name, so that no framework is imported to ask."""
    return {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(value).__mro__}


def framework_of(value: Any) -> Framework | None:
    classes = classes_of(value)
    return next((each for each in FRAMEWORKS if each.base_class in classes), None)


class Untested:
    """Warns of versions outside the tested range, and explains a failure that they may cause.

    The adapters reach past the public interfaces, which offer no way to alter an output.
    """

    def __init__(self, framework: Framework) -> None:
        self._package = framework.package
        self._versions = " and ".join(_untested_versions(framework))
        if self._versions:
            warnings.warn(f"hl.attach is not tested with {self._versions}", stacklevel=3)

    @contextmanager
    def attaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._versions or isinstance(error, UsageError):
                raise
            raise self._explained(error) from error

    @contextmanager
    def running(self) -> Iterator[None]:
        """The adapter's own error must not count as the agent's."""
        try:
            yield
        except Exception as error:
            if not self._versions or not self._raised_by_adapter(error):
                raise
            explained = self._explained(error)
            if (recorder := recorder_of(current_scope.get())) is not None:
                recorder.misuse = explained
            raise explained from error

    def _raised_by_adapter(self, error: Exception) -> bool:
        """In the way that a changed interface shows."""
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_ours = str(frame.f_globals.get("__name__")).startswith(f"{self._package}.")
        return is_ours and isinstance(error, AttributeError | TypeError | LookupError | ImportError)

    def _explained(self, error: Exception) -> UsageError:
        reason = shorten(" ".join(describe_error(error).split()), 120)
        return UsageError(
            f"the adapter failed on {self._versions}: {reason}. Attach a callable that runs the "
            "agent instead: hl.attach(function, cases=...) works with any version"
        )


def _untested_versions(framework: Framework) -> Iterator[str]:
    for distribution, (first, past) in framework.tested.items():
        try:
            version = metadata.version(distribution)
        except metadata.PackageNotFoundError:
            raise missing_extra(framework.extra, f"attaching {framework.title}") from None
        if not _numbers(first) <= _numbers(version) < _numbers(past):
            yield f"{distribution} {version} (tested: >={first},<{past})"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
