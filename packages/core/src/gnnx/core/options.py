"""Validation of settings, and of the options that a plugin declares in its signature."""

import json
from collections.abc import Mapping
from functools import cache
from inspect import Parameter, signature
from types import SimpleNamespace
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
)

from gnnx.core.errors import InputError, unknown

Schema = TypeVar("Schema", bound=BaseModel)

_DRAWN = ("choice", "uniform", "loguniform", "integer")


class Typed(BaseModel):
    """Settings as a person types them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """Choices ignore letter case, and a truth value never passes for a number."""
        if isinstance(value, bool):
            raise ValueError("expected a number or a name, not true or false")
        assert info.field_name is not None
        annotation = cls.model_fields[info.field_name].annotation
        if get_origin(annotation) is Literal and isinstance(value, str):
            choices = {choice.lower(): choice for choice in get_args(annotation)}
            if value.strip().lower() not in choices:
                raise ValueError(str(unknown("value", value, choices.values())).rstrip("."))
            return choices[value.strip().lower()]
        return value


def validated(schema: type[Schema], settings: Mapping[str, Any], what: str = "key") -> Schema:
    """Fill in a schema, or raise an `InputError` that names the first setting at fault."""
    for key in settings:
        if key not in schema.model_fields:
            raise unknown(what, str(key), schema.model_fields)
    try:
        return schema.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"] or isinstance(fault.get("ctx", {}).get("error"), InputError):
            raise InputError(cause) from None
        key = str(fault["loc"][0])
        if fault["type"] == "int_from_float":
            raise InputError(
                f"{key} takes whole numbers. A range of them is {{integer: [low, high]}}."
            ) from None
        given = f"{key}={settings[key]!r}" if key in settings else key
        raise InputError(f"{given}: {cause}.") from None


@cache
def option_schema(plugin: type) -> type[BaseModel]:
    """The keyword-only parameters of a plugin's constructor, with their types and defaults."""
    parameters = signature(plugin).parameters
    options = {name: p for name, p in parameters.items() if p.kind is Parameter.KEYWORD_ONLY}
    try:
        signature(plugin).bind("width", "context", **options)
    except TypeError:
        raise InputError(
            f"Expected {plugin.__name__}.__init__(self, width, context, *, OPTIONS), "
            f"got ({', '.join(['self', *parameters])})."
        ) from None
    # Only the options' annotations are evaluated: the others may be for a type checker alone.
    written = SimpleNamespace(__annotations__={name: _type_of(p) for name, p in options.items()})
    namespace = getattr(plugin.__init__, "__globals__", {})  # type: ignore[misc]
    types = get_type_hints(written, namespace, include_extras=True)
    fields: dict[str, Any] = {
        name: (types[name], ... if p.default is Parameter.empty else p.default)
        for name, p in options.items()
    }
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True, protected_namespaces=())
    return create_model(f"{plugin.__name__}Options", __config__=config, **fields)


def options_for(plugin: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The plugin's own share of a run's options, validated and with defaults filled in."""
    schema = option_schema(plugin)
    own = {key: value for key, value in options.items() if key in schema.model_fields}
    values = dict(validated(schema, own, "option"))
    for key, value in own.items():
        if isinstance(value, bool) and not isinstance(values[key], bool):
            raise InputError(f"{key}={value!r}: expected a number, not true or false.")
    return values


def ranges_of(plugin: type) -> dict[str, dict[str, list[Any]]]:
    """The search ranges that a plugin suggests for its own options, as a space would hold them."""
    ranges, options = {}, option_schema(plugin).model_fields
    for key, written in getattr(plugin, "ranges", {}).items():
        if not (isinstance(written, Mapping) and len(written) == 1 and set(written) <= {*_DRAWN}):
            raise InputError(
                f"ranges[{key!r}] is {written!r}: expected {{KIND: [values]}}, "
                f"where KIND is one of {', '.join(_DRAWN)}."
            )
        ranges[key] = {kind: list(values) for kind, values in written.items()}
    # A subclass with its own constructor inherits ranges for options that it may not have.
    for key in vars(plugin).get("ranges", {}).keys() - options.keys():
        raise InputError(f"In ranges: {unknown('option', key, options)}")
    return {key: range_ for key, range_ in ranges.items() if key in options}


def describe_options(plugin: type) -> dict[str, dict[str, Any]]:
    """For each option, its default and its search range, fit for JSON."""
    ranges = ranges_of(plugin)
    described = {
        name: {
            "required": field.is_required(),
            "default": None if field.is_required() else field.get_default(),
            "range": ranges.get(name),
        }
        for name, field in option_schema(plugin).model_fields.items()
    }
    plain: dict[str, dict[str, Any]] = json.loads(
        json.dumps(described, default=repr), parse_constant=str
    )
    return plain


def _type_of(parameter: Parameter) -> Any:
    """An option without an annotation has the type of its default."""
    if parameter.annotation is not Parameter.empty:
        return parameter.annotation
    kind = type(parameter.default)
    return {bool: bool, str: str, float: float, int: int | float}.get(kind, Any)
