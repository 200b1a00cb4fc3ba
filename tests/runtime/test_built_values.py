import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import typing
import uuid
from typing import Annotated, Generic, Literal, TypeVar

import pydantic as p
import pytest

import harness_lab as hl

T = TypeVar("T")


class Status(str, enum.Enum):  # noqa: UP042
    OPEN = "open"


class Base(p.BaseModel, extra="forbid"):
    a: int


class Child(Base):
    a: str
    b: int = 1


class Box(p.BaseModel, Generic[T]):
    item: T


class Node(p.BaseModel):
    children: list["Node"] = []


class Cat(p.BaseModel):
    kind: Literal["cat"]


class Dog(p.BaseModel):
    kind: Literal["dog"]


class Tree(typing.TypedDict):
    size: int
    below: typing.NotRequired[list["Tree"]]


@dataclasses.dataclass
class Holder:
    tree: Tree


@p.dataclasses.dataclass
class Split:
    words: Annotated[str, p.AfterValidator(str.split)]


def diagnose(contract, value):
    return hl.run(hl.layer("tool", step="t", contract=contract)(lambda _: value), 0).diagnosis


@pytest.mark.parametrize(
    ("annotation", "given"),
    [
        (Status, Status.OPEN),
        (list[Status], ["open"]),
        (Literal[Status.OPEN], Status.OPEN),
        (p.Json[dict], "{}"),
        (p.Json, "[1]"),
        (p.Base64Str, "aGk="),
        (p.Base64Bytes, b"aGk="),
        (p.SecretStr, "x"),
        (p.HttpUrl, "https://example.com"),
        (p.ByteSize, "1KB"),
        (p.ImportString, "math.pi"),
        (pathlib.Path, "a"),
        (uuid.UUID, "0" * 32),
        (decimal.Decimal, "1.5"),
        (datetime.datetime, "2024-01-01T00:00"),
        (collections.deque[int], [1]),
        (collections.OrderedDict[str, int], {"a": 1}),
        (collections.defaultdict[str, int], {"a": 1}),
        (typing.Sequence[int], (1,)),
        (typing.Iterable[int], [1]),
        (typing.Pattern, "a+"),
        (set[int], [1]),
        (float, "inf"),
        (Base, Child(a="x")),
        (Box[int], {"item": 1}),
        (Node, {"children": [{}]}),
        (p.RootModel[list[int]], [1]),
        (Split, {"words": "a b"}),
        (Annotated[Cat | Dog, p.Field(discriminator="kind")], {"kind": "dog"}),
        (Annotated[list[str], p.BeforeValidator(lambda v: v.split(","))], "a,b"),
        (Annotated[str, p.AfterValidator(int)], "1"),
        (Annotated[str, p.Field(max_length=2), p.AfterValidator(lambda v: v * 9)], "a"),
        (Annotated[int, p.PlainValidator(str)], 1),
        (p.SkipValidation[int], "x"),
    ],
)
def test_what_pydantic_built_passes_its_own_class(annotation, given):
    config = p.ConfigDict(use_enum_values=True)
    model = p.create_model("M", __config__=config, x=(annotation, ...), n=(int, 0), s=(str, None))
    value = model(x=given)
    assert diagnose(list[model], [value]).message == ""
    value.n = "1"
    assert "$.n" in diagnose(model, value).message


def test_a_subclass_is_held_to_its_own_fields():
    child = Child(a="x")
    assert diagnose(Base, child).detected is False
    child.b = None
    assert diagnose(Base, child).layer == "tool"
    assert diagnose(Base, {"a": 1}).layer == "tool"


def test_a_standard_typed_dict_may_be_nested_and_recursive():
    assert diagnose(Holder, Holder({"size": 1, "below": [{"size": 2}]})).detected is False
    assert "below[0].size" in diagnose(Holder, Holder({"size": 1, "below": [{}]})).message
    assert not hasattr(Tree, "__get_pydantic_core_schema__")
