"""Whose fault it is when a provider refuses a request."""

from dataclasses import replace
from typing import Any

from harness_lab.chat.refusals import ProviderError, error_in_exception
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.core.records.finding import Finding

_TO_CHECK = {
    "credentials": "the API key, its permissions and the base URL",
    "credit": "the account's credit and quota",
    "model name": "the model's name and the base URL",
}
_LAYER_OF_PART = {
    **dict.fromkeys(("history", "attachments"), "context"),
    **dict.fromkeys(("instructions", "tools", "settings"), "prompt"),
}


def is_about_set_up(error: ProviderError | None) -> bool:
    """Whether the provider turned the caller away without reading the request."""
    return error is not None and error.part in _TO_CHECK


def blamed(finding: Finding, evidence: Any) -> Finding:
    """The finding of a model call, moved to the layer of the part that the provider names.

    `evidence` is what the call raised or returned. A refusal is never the model's fault.
    """
    error = _provider_error(evidence) if finding.layer == "model" else None
    if error is None or (part := error.part) is None:
        return finding
    if part in _TO_CHECK:
        answer = f"answered {error.status}" if error.status else "refused the request"
        message = (
            f"a problem with the set-up, not with a layer: the provider {answer}. "
            f"Check {_TO_CHECK[part]}"
        )
        return replace(finding, layer=None, rule="setup", message=message)
    layer = _LAYER_OF_PART.get(part)
    refused = f"the request's {part}" if layer else "the request, and names no part of it"
    return replace(
        finding,
        layer=layer,
        rule="request_refused",
        suspects=finding.suspects if layer else ("context", "prompt"),
        message=f"the provider refused {refused}: {finding.message}",
    )


def _provider_error(evidence: Any) -> ProviderError | None:
    if isinstance(evidence, BaseException):
        return error_in_exception(evidence)
    if isinstance(evidence, ModelReply):
        return evidence.error
    return evidence if isinstance(evidence, ProviderError) else None
