"""Makes a validator of finished values from pydantic's schema, which describes raw input.

pydantic trusts an instance whatever was assigned to it later. Validating it again is wrong too,
since parsing and validators have already changed its fields. So only their types are checked.
"""

import dataclasses
import math
import types
import typing
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from typing import Any

import typing_extensions
from pydantic import BaseModel, ConfigDict, TypeAdapter, with_config
from pydantic.dataclasses import is_pydantic_dataclass
from pydantic_core import PydanticKnownError, SchemaValidator, ValidationError
from pydantic_core import core_schema as core

from harness_lab.core.values.compare import same
from harness_lab.core.values.describe import describe_error

Schema = Any

_FUNCTIONS = ("function-before", "function-after", "function-wrap", "function-plain")
# These hold values, where every other key may hold schemas.
_VALUES = ("default", "metadata", "serialization", "expected", "members", "config")
_PLAIN_TYPES = {"str": str, "int": int, "float": float, "bool": bool, "list": list, "dict": dict}
_SCHEMA_HOOK = "__get_pydantic_core_schema__"


class Validator:
    """`validate(value)` raises pydantic's `ValidationError`."""

    def __init__(self, declared: Any) -> None:
        schema = _schema_of(declared)
        self._definitions = {each["ref"]: each for each in schema.get("definitions", ())}
        self._needed: dict[str, Schema] = {}
        inner = self._rewritten(schema.get("schema", schema)["items_schema"][0], built=False)
        whole = core.definitions_schema(inner, list(self._needed.values()))
        self.validate = partial(SchemaValidator(whole).validate_python, strict=True, by_name=True)

    def _rewritten(self, node: Schema, built: bool) -> Schema:
        """`built` is true in the fields of what pydantic builds."""
        if type(node) in (list, tuple):
            return type(node)(self._rewritten(part, built) for part in node)
        if type(node) is not dict:
            return node
        if not isinstance(kind := node.get("type"), str):
            return {key: self._rewritten(part, built) for key, part in node.items()}
        if kind == "definition-ref":
            ref = f"{node['schema_ref']}/{built}"
            if ref not in self._needed:
                self._needed[ref] = None
                target = self._rewritten(self._definitions[node["schema_ref"]], built)
                self._needed[ref] = {**core.chain_schema([target]), "ref": ref}
            return core.definition_reference_schema(ref)
        if kind in ("model", "dataclass"):
            return self._record(node, built)
        if kind in _FUNCTIONS and (built or _is_built(_inside_functions(node))):
            return self._after_function(node, built)
        if built and kind == "json":
            return self._rewritten(node.get("schema") or core.any_schema(), built)
        if built and kind == "chain" and any(map(_is_users_function, node["steps"])):
            return core.any_schema()
        new = self._parts_rewritten(node, built)
        if kind == "function-before":
            new["function"] = {**node["function"], "function": _refusing(_function_of(node))}
        if kind == "float" and "allow_inf_nan" not in node:
            if built:
                return core.no_info_after_validator_function(_not_nan, new)
            new["allow_inf_nan"] = False
        return new

    def _parts_rewritten(self, node: Schema, built: bool) -> Schema:
        return {
            key: part if key in (*_VALUES, "function") else self._rewritten(part, built)
            for key, part in node.items()
            if key != "ref"
        }

    def _after_function(self, node: Schema, built: bool) -> Schema:
        """What a validator that has already run may have left."""
        inner, kind = node.get("schema"), node["type"]
        if _is_users_function(node):
            keeps_type = inner is not None and _keeps_type(node)
            return self._rewritten(inner, built) if keeps_type else core.any_schema()
        if inner is None or kind == "function-wrap":
            new = self._parts_rewritten(node, built)
            if inner is not None and inner["type"] == "list":
                # pydantic 2.12 describes a deque as a list, which strict mode refuses.
                new["schema"] = core.no_info_before_validator_function(list, new["schema"])
            return new
        inner = self._definitions.get(inner.get("schema_ref"), inner)
        # With `use_enum_values`, a member was replaced by its value.
        if members := inner.get("members") or inner.get("expected"):
            values = [getattr(member, "value", member) for member in members]
            return core.literal_schema([*values, *members])
        # It may be a constraint, or a conversion whose result is of neither type, as a URL's is.
        as_given = self._rewritten(node["schema"], built)
        return core.no_info_wrap_validator_function(
            partial(_unless_converted, inner["type"]), as_given
        )

    def _record(self, node: Schema, built: bool) -> Schema:
        cls, body = node["cls"], node["schema"]
        built = built or _is_built(node)
        defaults: dict[str, Schema] = {}
        if node.get("root_model"):
            declared = {"root": body}
        else:
            fields = _inside_functions(body)["fields"]
            named = fields if isinstance(fields, dict) else {f["name"]: f for f in fields}
            declared = {name: f["schema"] for name, f in named.items() if not f.get("init_only")}
        for name, schema in declared.items():
            if schema["type"] == "default":
                defaults[name], declared[name] = schema, schema["schema"]
        fields = {
            name: core.typed_dict_field(
                self._rewritten(schema, built), required=name not in defaults
            )
            for name, schema in declared.items()
        }
        family = node.get("generic_origin") or cls

        def check(value: Any, check_fields: Callable[[Any], Any]) -> Any:
            if not isinstance(value, family):
                raise PydanticKnownError("is_instance_of", {"class": cls.__name__})
            own: Any = type(value)
            if own is not cls and isinstance(value, cls) and _is_built({"cls": own}):
                # A subclass may declare a field anew.
                return _of_subclass(own).validate(value)
            state = vars(value) if isinstance(value, BaseModel) else _attributes(value, declared)
            given = {name: state[name] for name in declared if name in state}
            try:
                check_fields(given)
            except ValidationError:
                check_fields(
                    {k: v for k, v in given.items() if not _is_default(value, k, defaults.get(k))}
                )
            return value

        return core.no_info_wrap_validator_function(check, core.typed_dict_schema(fields))


_of_subclass = lru_cache(maxsize=256)(Validator)


def _attributes(record: Any, names: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names if hasattr(record, name)}


def _is_default(record: Any, name: str, schema: Schema | None) -> bool:
    """pydantic does not validate a default, as in `note: str = None`."""
    if schema is None:
        return False
    value = getattr(record, name)
    if "default" in schema:
        return same(value, schema["default"])
    if name in getattr(record, "model_fields_set", ()):
        return False
    if schema.get("default_factory_takes_data"):
        return True
    made = schema["default_factory"]()
    return type(value) is type(made) and (same(value, made) or isinstance(made, str | int))


def _is_built(node: Schema) -> bool:
    cls = node.get("cls")
    return isinstance(cls, type) and (issubclass(cls, BaseModel) or is_pydantic_dataclass(cls))


def _inside_functions(node: Schema) -> Schema:
    while node["type"] in _FUNCTIONS and "schema" in node:
        node = node["schema"]
    return node


def _function_of(node: Schema) -> Any:
    return node["function"]["function"]


def _is_users_function(node: Schema) -> bool:
    if node["type"] not in _FUNCTIONS:
        return False
    function = _function_of(node)
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    return module.partition(".")[0] not in ("pydantic", "operator")


def _keeps_type(node: Schema) -> bool:
    """Whether the value is still of the field's type once the user's validator has had it."""
    inner = node["schema"]
    if node["type"] == "function-before":
        return True
    if _is_built(inner := _inside_functions(inner)):
        return True
    returns = getattr(_function_of(node), "__annotations__", {}).get("return")
    plain = _PLAIN_TYPES.get(inner["type"])
    unconstrained = set(inner) <= {"type", "metadata"}
    return plain is not None and unconstrained and returns in (plain, plain.__name__)


def _unless_converted(kind: str, value: Any, check: Callable[[Any], Any]) -> Any:
    is_plain = value is None or type(value) in _PLAIN_TYPES.values()
    return check(value) if is_plain or kind not in _PLAIN_TYPES else value


def _not_nan(number: float) -> float:
    if math.isnan(number):
        raise PydanticKnownError("finite_number")
    return number


def _refusing(validator: Callable[..., Any]) -> Callable[..., Any]:
    """In a union, a validator also meets the other members, and must refuse them, not crash."""

    def validate(*given: Any) -> Any:
        try:
            return validator(*given)
        except (AttributeError, TypeError, LookupError) as error:
            raise ValueError(describe_error(error)) from error

    return validate


def _schema_of(declared: Any) -> Schema:
    with ExitStack() as undo:
        for cls in _standard_typed_dicts(declared, []):
            setattr(cls, _SCHEMA_HOOK, staticmethod(partial(_schema_of_twin, _twin_of(cls))))
            undo.callback(delattr, cls, _SCHEMA_HOOK)
        # Inside a tuple, because a model or dataclass at the top refuses outside settings.
        adapter = TypeAdapter(tuple[declared], config=ConfigDict(arbitrary_types_allowed=True))
        adapter.rebuild(raise_errors=True)
    return adapter.core_schema


def _standard_typed_dicts(declared: Any, seen: list[Any]) -> Iterator[type]:
    """On Python 3.11 pydantic refuses `typing.TypedDict`, and takes that of typing_extensions."""
    cls = typing.get_origin(declared) or declared
    parts = list(typing.get_args(declared))
    has_fields = (
        typing_extensions.is_typeddict(cls)
        or dataclasses.is_dataclass(cls)
        or hasattr(cls, "_fields")
    )
    if has_fields and isinstance(cls, type) and cls not in seen:
        seen.append(cls)
        with suppress(NameError):
            parts += _hints_of(cls).values()
        if typing.is_typeddict(cls) and not hasattr(cls, _SCHEMA_HOOK):
            yield cls
    elif isinstance(cls, typing_extensions.TypeAliasType) and cls not in seen:
        seen.append(cls)
        parts.append(cls.__value__)
    for part in parts:
        yield from _standard_typed_dicts(part, seen)


def _hints_of(cls: type) -> dict[str, Any]:
    return typing.get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)


def _twin_of(cls: Any) -> Any:
    def marked(name: str, hint: Any) -> Any:
        if typing.get_origin(hint) in (typing.Required, typing.NotRequired):
            return hint
        return hint if name in cls.__required_keys__ else typing.NotRequired[hint]

    hints = {name: marked(name, hint) for name, hint in _hints_of(cls).items()}
    parameters = getattr(cls, "__parameters__", ())
    generic: Any = typing.Generic
    bases = (typing_extensions.TypedDict, *([generic[parameters]] if parameters else []))
    body = {"__annotations__": hints, "__module__": cls.__module__}
    twin: Any = types.new_class(cls.__name__, bases, exec_body=lambda space: space.update(body))
    if config := getattr(cls, "__pydantic_config__", None):
        twin = with_config(config)(twin)
    return twin


def _schema_of_twin(twin: Any, source: Any, handler: Any) -> Schema:
    arguments = typing.get_args(source)
    return handler.generate_schema(twin[arguments] if arguments else twin)
