"""Contracts written as JSON Schema."""

import os
from typing import Any

from harness_lab.checks.rules.schema import Schema
from harness_lab.core.files.reading import read_json
from harness_lab.core.records.check import Check


def schema_check(declared: dict[str, Any] | str | os.PathLike[str]) -> Check:
    if isinstance(declared, dict):
        rule, schema = "JSON Schema", Schema(declared)
    else:
        rule, schema = os.path.basename(declared), Schema(read_json(declared), os.fspath(declared))

    return Check("contract", rule, schema.objection)
