"""Every dialect, in the order in which they are asked."""

from harness_lab.chat import dialects
from harness_lab.chat.dialect import Api, Dialect
from harness_lab.core.values.discovery import declared_in

DIALECTS: list[Dialect] = sorted(declared_in(dialects, "DIALECT"), key=lambda d: d.precedence)
APIS: list[Api] = [dialect.api for dialect in DIALECTS if dialect.api]
