"""The bundled benches' JSON Schemas, each read and compiled once."""

from functools import cache
from typing import Any

from harness_lab.checks.kinds import schema_check
from harness_lab.checks.rules.schema import Schema
from harness_lab.core.files.bundled import contracts_folder
from harness_lab.core.files.reading import read_json
from harness_lab.core.records.check import Check


class Contract:
    """`document` is the schema itself, `schema` validates, and `check` goes on a step."""

    def __init__(self, bench: str, name: str) -> None:
        path = contracts_folder() / bench / f"{name}.schema.json"
        self.document: dict[str, Any] = read_json(path)
        self.schema = Schema(self.document)
        self.check: Check = schema_check(path)


contract = cache(Contract)
