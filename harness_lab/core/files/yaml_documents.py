"""Reads a YAML file as plain data. No tag builds an object, and no alias multiplies the work."""

from typing import Any

import yaml

from harness_lab.core.errors import UsageError
from harness_lab.core.files.json_values import whole_lines
from harness_lab.core.files.limits import DEEPEST
from harness_lab.core.files.writing import FilePath

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PYTHON_TAG = "tag:yaml.org,2002:python/"
# How many times larger than its file a document may become through aliases.
_MOST_GROWTH = 16


def read_yaml(path: FilePath) -> Any:
    text = "".join(whole_lines(path))
    try:
        _refuse_unsafe(text, path)
        return yaml.load(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        raise UsageError(
            f"{_place(path, error.problem_mark)}: not valid YAML ({error.problem})"
        ) from None
    except UnicodeError:
        raise UsageError(f"{path}: not UTF-8 text; save the file as UTF-8") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path}: not valid YAML ({str(error).splitlines()[0]})") from None


def _refuse_unsafe(text: str, path: FilePath) -> None:
    """From the events, since the loader's own recursion is in C, where depth is a crash."""
    size, largest = 0, _MOST_GROWTH * len(text)
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _LOADER):
        problem = None
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor never ends.
            size += sizes.get(event.anchor, largest)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        if (tag := getattr(event, "tag", None) or "").startswith(_PYTHON_TAG):
            name = tag.removeprefix(_PYTHON_TAG)
            problem = f"the tag !!python/{name} stands for a Python object, and none is loaded"
        elif len(opened) > DEEPEST:
            problem = f"YAML nested deeper than the limit of {DEEPEST} levels"
        elif size > largest:
            problem = "an alias is undefined, or stands for far more than the file holds"
        if problem:
            raise UsageError(f"{_place(path, event.start_mark)}: {problem}")


def _place(path: FilePath, mark: Any) -> str:
    return f"{path}, line {mark.line + 1}" if mark else str(path)
