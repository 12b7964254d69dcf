"""The config's JSON Schema, with which editors complete and check it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from evalreport.config.forms import as_list, as_name, as_text
from evalreport.config.schema import Config, DatasetSpec, ModelSpec
from evalreport.core.kinds import registered_kinds


class _Generator(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        """Any scalar can be a text, and one item needs no list around it."""
        described, reader = super().function_before_schema(schema), schema["function"]["function"]
        if reader in (as_text, as_name):
            return described | {"type": ["string", "number", "boolean"]}
        return {"anyOf": [described["items"], described]} if reader is as_list else described

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """A key without a value counts as not given, so any that has a default may be null."""
        described = super().default_schema(schema)
        return described if described.get("default", ...) is None else {"anyOf": [described, {"type": "null"}]}


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_Generator)
    del schema["properties"]["name"]["anyOf"][0]["default"]
    defined = schema["$defs"]
    for spec in (DatasetSpec, ModelSpec):
        for keys in spec.keys_of_kinds():
            own = keys.model_json_schema(schema_generator=_Generator)
            defined.update(own.get("$defs", {}))
            defined[spec.__name__]["properties"].update(own["properties"])
    defined["DatasetSpec"]["properties"]["task"]["anyOf"][0] = {"enum": [kind.name for kind in registered_kinds()]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "evalreport config"}
