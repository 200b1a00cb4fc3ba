"""The log formats that can be read."""

from harness_lab.logs import formats
from harness_lab.logs.log_format import LogFormat
from harness_lab.logs.users_readers import users_formats
from harness_lab.values.discovery import declared_in

_BUILT_IN: list[LogFormat] = declared_in(formats, "FORMAT")


def known_formats() -> list[LogFormat]:
    """In the order in which they are asked."""
    return sorted([*users_formats(), *_BUILT_IN], key=lambda log_format: log_format.rank)
