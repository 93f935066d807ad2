"""The tools as `tools/list` gives them, in as few bytes as stay plain."""

from typing import Any

from mcp_types import Tool, ToolAnnotations

from chit.surfaces.mcp.tools import TOOLS

# What is left out is still checked, and a call that breaks it is told so.
_KEPT = {"type", "description", "default", "enum", "required", "additionalProperties", "items"}


def listed_tools() -> list[Tool]:
    listed = []
    for name, tool in TOOLS.items():
        schema = tool.parameters.model_json_schema()
        about = " ".join(schema.pop("description").split())
        if tool.effect == "reads":
            hints = ToolAnnotations(read_only_hint=True)
        else:
            hints = ToolAnnotations(destructive_hint=tool.effect == "destroys")
        schema["properties"]["cwd"] = schema["properties"].pop("cwd")  # The least used goes last.
        shape = _compact(schema, schema.get("$defs", {}))
        listed.append(Tool(name=name, description=about, input_schema=shape, annotations=hints))
    return listed


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) > 1:
        return {"type": [choice["type"] for choice in choices], "items": {"type": "string"}}
    schema = {**choices[0], **schema} if choices else schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    compact = {key: value for key, value in schema.items() if key in _KEPT}
    if not compact.get("default", True):
        del compact["default"]
    for key in ("items", "additionalProperties"):
        if isinstance(compact.get(key), dict):
            compact[key] = _compact(compact[key], definitions)
    if properties := schema.get("properties"):
        compact["properties"] = {n: _compact(each, definitions) for n, each in properties.items()}
    return compact
