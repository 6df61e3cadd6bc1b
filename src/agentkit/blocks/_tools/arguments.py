"""The arguments that a model gives a tool, whether Pydantic or a JSON Schema describes them."""

import json
import re
from typing import Annotated, Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.json_schema import dereference_refs
from langgraph.prebuilt import ToolRuntime
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    create_model,
)
from referencing import Registry

from agentkit._common.json_data import storable
from agentkit._langgraph.tool_nodes import Injector
from agentkit.blocks._safeguards import KEY_PARAMETER


class Arguments:
    """The model sees neither the idempotency key nor what the graph injects.

    Attributes:
        type: What a reviewer's arguments must fit.
        schema: The same as a JSON Schema, for the model.
        takes_key: Whether the tool has a parameter for the idempotency key.
        generated: The arguments whose default is made anew each time.
    """

    def __init__(self, tool: BaseTool) -> None:
        self._injector = Injector(tool)
        given, takes_text = tool.tool_call_schema, isinstance(tool, Tool) and not tool.args_schema
        self.type: Any
        if isinstance(given, type) and issubclass(given, BaseModel) and not takes_text:
            self.type = _model_without_key(tool.name, given)
            self.schema: dict[str, Any] = self.type.model_json_schema()
            self.generated = {n for n, each in given.model_fields.items() if each.default_factory}
            self._has_own_check, names = bool(tool.args_schema), {*given.model_fields}
        else:
            if not isinstance(given, dict):
                given = convert_to_openai_tool(tool)["function"]["parameters"]
            self.schema = _schema_without_key(given)
            self.type, self.generated = _fitting(self.schema), set()
            self._has_own_check, names = False, {*given.get("properties", ())}
        self.takes_key = KEY_PARAMETER in names | self._injector.names
        self._adapter = TypeAdapter(self.type)

    def from_model(self, args: dict[str, Any]) -> dict[str, Any]:
        return {name: args[name] for name in args if name not in self._injector.names}

    def checked(self, args: dict[str, Any], runtime: ToolRuntime[Any, Any]) -> dict[str, Any]:
        """The arguments as a reviewer sees them: `"40"` is 40, and defaults are filled in."""
        if KEY_PARAMETER in args:
            raise ValueError(f"{KEY_PARAMETER} is no argument of this tool.")
        self._injector.check(self.call(args, "", runtime))
        if (normal := self._normal(args, must_fit=not self._has_own_check)) is None:
            return {**storable(args)}
        # A value that would change again if it were sent back in an edit is shown as it came.
        changed = (name for name in args if normal.get(name, args[name]) != args[name])
        again = {name: self._normal(args | {name: normal[name]}) or {} for name in changed}
        unstable = {name for name in again if again[name].get(name) != normal[name]}
        return normal | {name: storable(args[name]) for name in unstable}

    def call(self, args: dict[str, Any], key: str, runtime: ToolRuntime[Any, Any]) -> ToolCall:
        call = self._injector.filled(args, runtime)
        return {**call, "args": call["args"] | ({KEY_PARAMETER: key} if self.takes_key else {})}

    def _normal(self, args: dict[str, Any], *, must_fit: bool = False) -> dict[str, Any] | None:
        """None for what only the tool's own validators can read."""
        try:
            valid = self._adapter.validate_python(args, extra="allow")
        except ValidationError:
            if must_fit:
                raise
            return None
        normal: dict[str, Any] = json.loads(self._adapter.dump_json(valid))
        return {**storable(args | normal)}  # A tool may take arguments that it does not declare.


def _model_without_key(name: str, model: type[BaseModel]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in model.model_fields.items()
        if name != KEY_PARAMETER and field.annotation is not RunnableConfig
    }
    return create_model(
        name, __config__=ConfigDict(extra="forbid", ser_json_inf_nan="strings"), **fields
    )


def _schema_without_key(schema: dict[str, Any]) -> dict[str, Any]:
    if KEY_PARAMETER not in (properties := schema.get("properties", {})):
        return schema
    return schema | {
        "properties": {name: properties[name] for name in properties if name != KEY_PARAMETER},
        "required": [name for name in schema.get("required", ()) if name != KEY_PARAMETER],
    }


def _fitting(schema: dict[str, Any]) -> Any:
    schema = _without_foreign_patterns(schema)
    # An empty registry, so that a $ref never fetches anything.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())

    def check(args: dict[str, Any]) -> dict[str, Any]:
        if error := best_match(validator.iter_errors(args)):
            raise ValueError(f"{error.json_path}: {error.message}")
        return args

    # It becomes a part of an answer's schema, where its own references would lead nowhere.
    whole = {"$defs", "definitions", "$schema", "$id"}
    part = {key: value for key, value in dereference_refs(schema).items() if key not in whole}
    return Annotated[dict[str, Any], AfterValidator(check), WithJsonSchema(part)]


def _without_foreign_patterns(schema: Any) -> Any:
    """A server in another language may use a pattern that Python cannot read. It checks that."""
    if isinstance(schema, list):
        return [*map(_without_foreign_patterns, schema)]
    if not isinstance(schema, dict):
        return schema
    kept = {key: _without_foreign_patterns(value) for key, value in schema.items()}
    if isinstance(kept.get("pattern"), str):
        try:
            re.compile(kept["pattern"])
        except re.error:
            del kept["pattern"]
    return kept
