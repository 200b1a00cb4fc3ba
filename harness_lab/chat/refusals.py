"""Reads a provider's error: whether it is about the request or the set-up, and about which part.

The status and the error's codes say whether the request was refused. The provider's own sentence
only says which part of it was.
"""

import re
from typing import Any, Literal, NamedTuple

from harness_lab.chat.events import json_or_text
from harness_lab.chat.model import content_text, field
from harness_lab.chat.request import SETTINGS

SetUp = Literal["credentials", "credit", "model name"]
# `request` is for a refusal that does not say which part it is about.
Part = SetUp | Literal["instructions", "tools", "settings", "history", "attachments", "request"]

_BAD_REQUEST = (400, 413, 415, 422)
_TOO_LARGE = 413
_SET_UP_OF_STATUS: dict[int | None, SetUp] = {
    401: "credentials",
    402: "credit",
    403: "credentials",
    404: "model name",
}
_DEEPEST_CAUSE = 5

# A stream and a log may keep no status. It then follows from a code, or from a client's exception.
_NAMES_OF_STATUS = {
    401: "AuthenticationError Unauthenticated authentication_error authentication_failed",
    403: "PermissionDeniedError AccessDeniedException PERMISSION_DENIED permission_error",
    404: "not_found_error",
    413: "RequestTooLargeError request_too_large",
    422: "UnprocessableEntityError",
    429: "RateLimitError ThrottlingException RESOURCE_EXHAUSTED rate_limit_error "
    "rate_limit_exceeded",
    500: "InternalServerError server_error overloaded_error api_error",
    400: "BadRequestError ContextWindowExceededError ValidationException InvalidArgument "
    "INVALID_ARGUMENT invalid_request_error invalid_request invalid_prompt",
}
_PART_OF_CODE: dict[str, Part | None] = {
    **dict.fromkeys(("invalid_api_key", "API_KEY_INVALID"), "credentials"),
    **dict.fromkeys(("insufficient_quota", "billing_error", "billing_not_active"), "credit"),
    **dict.fromkeys(("model_not_found", "model_decommissioned", "invalid_model"), "model name"),
    **dict.fromkeys(("context_length_exceeded", "ContextWindowExceededError"), "history"),
    # Groq answers 400 when the model's own output does not parse.
    **dict.fromkeys(("tool_use_failed", "json_validate_failed", "output_parse_failed"), None),
}
_CODE_OF_ATTACHMENT = re.compile(r"(?:^|_)(?:image|audio|video|file)(?:_|$)")

# These providers have no code for it, or one that they use for other things too.
_SET_UP_IN_WORDS: tuple[tuple[SetUp, re.Pattern[str]], ...] = (
    ("credentials", re.compile(r"API key (?:not valid|expired)|Incorrect API key", re.I)),
    ("credit", re.compile(r"credit balance is too low|exceeded your current quota", re.I)),
    ("model name", re.compile(r"model identifier is invalid|is not a valid model ID", re.I)),
)
_TOO_LONG = re.compile(
    r"(?:maximum|exceed\w*|longer than)[\w' ]{0,30} (?:context|prompt|input) "
    r"(?:length|window|limit|size)|context (?:length|window|limit)[\w ]{0,12} exceeded"
    r"|(?:prompt|input|request) (?:is )?too (?:long|large)|input token count"
    r"|too many (?:input )?tokens|input tokens exceed|reduce the length of the messages"
    r"|`inputs` tokens \+ `max_new_tokens`|exceeded model token limit",
    re.IGNORECASE,
)
_FIELDS: dict[Part, tuple[str, ...]] = {
    "history": ("messages", "input", "contents", "previous_response_id"),
    "instructions": ("system", "instructions", "system_instruction", "systemInstruction"),
    "tools": ("tools", "functions", "function_declarations", "functionDeclarations"),
    "settings": (
        *SETTINGS,
        *("text", "seed", "logprobs", "top_logprobs", "stream_options", "budget_tokens"),
        *("generation_config", "generationConfig", "tool_config", "toolConfig"),
        *("safety_settings", "safetySettings", "maxOutputTokens", "inferenceConfig"),
    ),
}
_PART_OF_FIELD = {name: part for part, names in _FIELDS.items() for name in names}
# These are also plain English, so they count only when quoted or written as a path.
_PLAIN_WORDS = {"input", "system", "text", "n", "stop", "functions", "reasoning", "thinking"}
_WORD = re.compile(r"""(?P<quote>['"`]?)(?P<name>[A-Za-z_]+)(?P<path>\[|\.\w|/\d|:)?""")
_PHRASES: tuple[tuple[Part, re.Pattern[str]], ...] = (
    ("tools", re.compile(r"schema for function|tool names|function declaration", re.IGNORECASE)),
    (
        "history",
        re.compile(
            r"tool_call_id|tool_use|tool_result|tool (?:output|call) found|roles must alternate"
            r"|function (?:response|call) (?:turn|part)|thought_signature|content blocks",
            re.IGNORECASE,
        ),
    ),
    ("instructions", re.compile(r"system (?:prompt|instruction)|developer instruction", re.I)),
)

# As the clients of OpenAI, Anthropic, Google and Mistral, pydantic-ai and Claude Code print one.
_PRINTED_STATUS = re.compile(
    r"""(?:Error code: |status_code[:=] ?|API Error: |Status |['"]code\\*['"]: ?|^(?:[\w.]+: )?)"""
    r"([45]\d\d)\b",
    re.MULTILINE,
)
_PRINTED_KEY = r"""['"](?:{})\\*['"]: ?\\*['"]({})"""
_PRINTED_PARAM = re.compile(_PRINTED_KEY.format("param", r"""[^'"\\]+"""))
_PRINTED_CODE = re.compile(_PRINTED_KEY.format("code|type|status", r"\w+"))
_PRINTED_MESSAGE = re.compile(_PRINTED_KEY.format("message", ".*"), re.DOTALL)
_PRINTED_EXCEPTION = re.compile(r"\b[A-Z]\w{0,60}(?:Error|Exception)\b")


class ProviderError(NamedTuple):
    """`param` is the path of the field that the provider objects to, where it gives one.

    `status` is None where none was kept. `codes` has the codes, types and exceptions that name it.
    """

    status: int | None
    message: str
    param: str = ""
    codes: tuple[str, ...] = ()

    @property
    def part(self) -> Part | None:
        """None for a failure of the provider or of the model, and where nothing says."""
        if self.status is not None and self.status >= 500:
            return None
        for code in self.codes:
            if code in _PART_OF_CODE:
                return _PART_OF_CODE[code]
        for set_up, words in _SET_UP_IN_WORDS:
            if words.search(self.message):
                return set_up
        if self.status not in (None, *_BAD_REQUEST):
            return _first_field(f"'{self.param}", exact=True) or _SET_UP_OF_STATUS.get(self.status)
        if self.status == _TOO_LARGE or _TOO_LONG.search(self.message):
            return "history"
        if any(map(_CODE_OF_ATTACHMENT.search, self.codes)):
            return "attachments"
        if self.param == "model":
            return "model name"
        named = _first_field(f"'{self.param}", exact=True)
        return named if named or self.status is None else _part_in(self.message) or "request"


def _part_in(message: str) -> Part | None:
    phrased = (part for part, phrase in _PHRASES if phrase.search(message))
    return (
        _first_field(message, exact=True)
        or next(phrased, None)
        or _first_field(message, exact=False)
    )


def _first_field(text: str, *, exact: bool) -> Part | None:
    for word in _WORD.finditer(text):
        name = word["name"]
        counts = word["quote"] or word["path"] if exact else name not in _PLAIN_WORDS
        if counts and name in _PART_OF_FIELD:
            return _PART_OF_FIELD[name]
    return None


def error_status(value: Any) -> int | None:
    """An HTTP status that reports an error, from a number or from its digits."""
    digits = str(value).removesuffix(".0")
    return int(digits) if re.fullmatch(r"[45]\d\d", digits) else None


def _status_named(codes: tuple[str, ...]) -> int | None:
    named = (s for s, names in _NAMES_OF_STATUS.items() if not set(names.split()).isdisjoint(codes))
    return next(filter(None, map(error_status, codes)), None) or next(named, None)


def error_in_body(status: int | None, body: Any) -> ProviderError:
    """From the body of a reply or an event of a stream, as text or parsed.

    A gateway wraps the provider's error, as `metadata.raw` or printed in its own message.
    """
    body = json_or_text(body) if isinstance(body, str) else body
    body = body[0] if body and isinstance(body, list) else body
    error = field(body, "error") or body
    given = (field(error, key) for key in ("code", "type", "status"))
    codes = tuple(str(code) for code in given if code)
    said = field(field(error, "metadata"), "raw") or field(error, "message") or error
    inner = _printed(content_text(said) if isinstance(said, dict | list) else str(said))
    return ProviderError(
        error_status(status) or _status_named(codes) or inner.status,
        inner.message,
        str(field(error, "param") or inner.param),
        (*codes, *inner.codes),
    )


def error_in_exception(error: BaseException | None) -> ProviderError | None:
    """From a client's exception, or from one that a framework raised for it."""
    for _ in range(_DEEPEST_CAUSE):
        if error is None:
            break
        response, body = field(error, "response"), field(error, "body")
        # aiohttp's parser gives its own errors a `code`, with no response behind it.
        is_of_a_response = any(hasattr(error, name) for name in ("response", "details", "reason"))
        code = field(error, "code") if is_of_a_response else None
        given = (field(error, "status_code"), code, field(response, "status_code"))
        status = next((each for each in given if type(each) is int and each >= 400), None)
        # An error inside a stream has a body, and the status of a reply that began well.
        if status is not None or isinstance(body, dict):
            body = body or field(error, "details") or _text_of(response)
            return error_in_body(status, body if isinstance(body, str | dict) else str(error))
        error = error.__cause__
    return None


def _text_of(response: Any) -> Any:
    try:
        return field(response, "text")
    except Exception:
        return None  # A streamed response that nobody read.


def error_in_text(kind: str, text: str) -> ProviderError | None:
    """From the type and the message of an exception. None unless a provider's error is in them."""
    error = _printed(text, kind)
    return error if error.status or error.part else None


def _printed(text: str, kind: str = "") -> ProviderError:
    if "Traceback (most recent call last)" in text:
        # The lines of source in it name `messages` and `tools`, whatever went wrong.
        text = "\n".join(line for line in text.splitlines() if not line.startswith(" "))
    codes = (*_PRINTED_CODE.findall(text), *_PRINTED_EXCEPTION.findall(text), kind)
    status = _PRINTED_STATUS.search(text) or _PRINTED_STATUS.search(kind)
    param, message = _PRINTED_PARAM.search(text), _PRINTED_MESSAGE.search(text)
    return ProviderError(
        int(status[1]) if status else _status_named(codes),
        message[1] if message else text,
        param[1] if param else "",
        tuple(filter(None, codes)),
    )
