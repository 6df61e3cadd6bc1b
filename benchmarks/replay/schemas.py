"""Derive each tool's JSON Schema from the arguments of its recorded calls."""

from collections import defaultdict

TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


def tool_schemas(conversations):
    arguments = defaultdict(list)
    for conversation in conversations:
        for call in conversation.calls:
            arguments[call.name].append(call.args)
    return {name: schema_of(arguments[name]) for name in sorted(arguments)}


def schema_of(values):
    """A schema that all the values fit. A key is required if each of them has it."""
    types = sorted({TYPES[type(value)] for value in values})
    schema = {"type": types[0] if len(types) == 1 else types}
    if objects := [value for value in values if isinstance(value, dict)]:
        keys = dict.fromkeys(key for each in objects for key in each)
        schema["properties"] = {
            key: schema_of([each[key] for each in objects if key in each]) for key in keys
        }
        schema["required"] = [key for key in keys if all(key in each for each in objects)]
        schema["additionalProperties"] = False
    if items := [item for value in values if isinstance(value, list) for item in value]:
        schema["items"] = schema_of(items)
    return schema
