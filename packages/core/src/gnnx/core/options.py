"""Validation of settings, and of the options that a plugin declares in its signature."""

from collections.abc import Mapping
from functools import cache
from inspect import Parameter, signature
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, create_model

from gnnx.core.errors import InputError, unknown

Schema = TypeVar("Schema", bound=BaseModel)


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
        if not fault["loc"]:
            raise InputError(cause) from None
        key = str(fault["loc"][0])
        given = f"{key}={settings[key]!r}" if key in settings else key
        raise InputError(f"{given}: {cause}.") from None


@cache
def option_schema(plugin: type) -> type[BaseModel]:
    """The keyword-only parameters of a plugin's constructor, with their types and defaults."""
    fields: dict[str, Any] = {
        name: (
            Any if parameter.annotation is Parameter.empty else parameter.annotation,
            ... if parameter.default is Parameter.empty else parameter.default,
        )
        for name, parameter in signature(plugin, eval_str=True).parameters.items()
        if parameter.kind is Parameter.KEYWORD_ONLY
    }
    return create_model(f"{plugin.__name__}Options", **fields)


def options_for(plugin: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The plugin's own share of a run's options, validated and with defaults filled in."""
    schema = option_schema(plugin)
    own = {key: value for key, value in options.items() if key in schema.model_fields}
    return dict(validated(schema, own, "option"))
