"""The log formats that can be read."""

from harness_lab.chat.logs import formats
from harness_lab.chat.logs.log_format import LogFormat
from harness_lab.chat.logs.users_readers import users_formats
from harness_lab.core.values.discovery import declared_in

_BUILT_IN: list[LogFormat] = declared_in(formats, "FORMAT")


def known_formats() -> list[LogFormat]:
    """In the order in which they are asked."""
    return sorted([*users_formats(), *_BUILT_IN], key=lambda log_format: log_format.rank)
