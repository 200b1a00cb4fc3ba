"""The list of the public interface is current, so that each change to it shows in a diff."""

import inspect
from collections import Counter

from project.public_interface import current, public_names, stored


def test_the_list_is_current():
    assert current() == stored(), (
        "run tests/project/public_interface.py, and give each line that goes a step in CHANGELOG.md"
    )


def test_every_public_name_has_a_docstring_of_its_own():
    docs = {name: value.__doc__ or "" for name, value in public_names()}
    uses = Counter(docs.values())
    # A dataclass or a named tuple with no docstring is given its signature as one.
    generated = {
        name
        for name, value in public_names()
        if inspect.isclass(value) and docs[name].startswith(f"{value.__name__}(")
    }
    assert [name for name, doc in docs.items() if not doc or uses[doc] > 1] == []
    assert generated == set()
