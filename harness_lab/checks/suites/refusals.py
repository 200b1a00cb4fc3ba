"""Whose fault it is when a provider refuses a request."""

from dataclasses import replace
from typing import Any

from harness_lab.chat.refusals import ProviderError, error_in_body, error_in_exception
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.core.records.finding import Finding


def blamed(finding: Finding, evidence: Any) -> Finding:
    """The finding of a model call, moved to the layer of the part that the provider names.

    `evidence` is what the call raised or returned. Refused credentials are no layer's fault.
    """
    error = _provider_error(evidence) if finding.layer == "model" else None
    if error is None or (part := error.part) is None:
        return finding
    if part == "credentials":
        message = (
            f"a problem with the set-up, not with a layer: the provider answered {error.status}. "
            "Check the API key, its permissions and the base URL"
        )
        return replace(finding, layer=None, rule="setup", message=message)
    return replace(
        finding,
        layer="context" if part == "history" else "prompt",
        rule="request_refused",
        message=f"the provider refused the request's {part}: {finding.message}",
    )


def _provider_error(evidence: Any) -> ProviderError | None:
    if isinstance(evidence, BaseException):
        return error_in_exception(evidence)
    if isinstance(evidence, ModelReply) and evidence.status >= 400:
        return error_in_body(evidence.status, evidence.body)
    return evidence if isinstance(evidence, ProviderError) else None
