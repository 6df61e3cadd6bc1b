"""The arguments that a model gives a tool, whether Pydantic or a JSON Schema describes them."""

from typing import Annotated, Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.json_schema import dereference_refs
from langgraph.prebuilt import ToolRuntime
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    TypeAdapter,
    WithJsonSchema,
    create_model,
)
from referencing import Registry

from agentkit._langgraph.tool_nodes import Injector
from agentkit.blocks._effect import KEY_PARAMETER


class Arguments:
    """The model sees neither the idempotency key nor what the graph injects.

    Attributes:
        type: What the model's arguments, or a reviewer's, must fit.
        schema: The same as a JSON Schema.
        takes_key: Whether the tool has a parameter for the idempotency key.
    """

    def __init__(self, tool: BaseTool) -> None:
        self._injector = Injector(tool)
        given = tool.tool_call_schema
        self.type: Any
        if isinstance(given, type) and issubclass(given, BaseModel):
            self.type = _model_without_key(tool.name, given)
            self.schema: dict[str, Any] = self.type.model_json_schema()
            names = {*given.model_fields}
        else:
            if not isinstance(given, dict):
                given = convert_to_openai_tool(tool)["function"]["parameters"]
            self.schema = _schema_without_key(given)
            self.type = _fitting(self.schema)
            names = {*given.get("properties", ())}
        self.takes_key = KEY_PARAMETER in names | self._injector.names
        self._adapter = TypeAdapter(self.type)

    def from_model(self, args: dict[str, Any]) -> dict[str, Any]:
        return {name: args[name] for name in args if name not in self._injector.names}

    def checked(self, args: dict[str, Any], runtime: ToolRuntime[Any, Any]) -> dict[str, Any]:
        """The arguments as the tool will see them: `"40"` is 40, and defaults are filled in."""
        valid = self._adapter.validate_python(args)
        self._injector.check(self.call(args, "", runtime))
        normal: dict[str, Any] = self._adapter.dump_python(valid, mode="json")
        return normal

    def call(self, args: dict[str, Any], key: str, runtime: ToolRuntime[Any, Any]) -> ToolCall:
        call = self._injector.filled(args, runtime)
        return {**call, "args": call["args"] | ({KEY_PARAMETER: key} if self.takes_key else {})}


def _model_without_key(name: str, model: type[BaseModel]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in model.model_fields.items()
        if name != KEY_PARAMETER
    }
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)


def _schema_without_key(schema: dict[str, Any]) -> dict[str, Any]:
    if KEY_PARAMETER not in (properties := schema.get("properties", {})):
        return schema
    return schema | {
        "properties": {name: properties[name] for name in properties if name != KEY_PARAMETER},
        "required": [name for name in schema.get("required", ()) if name != KEY_PARAMETER],
    }


def _fitting(schema: dict[str, Any]) -> Any:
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
