"""The config's JSON Schema, with which editors complete and check it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from evalreport.config.forms import as_list
from evalreport.config.schema import Config, DatasetSpec, ModelSpec
from evalreport.core.kinds import registered_kinds


class _Generator(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        """One item needs no list around it."""
        described = super().function_before_schema(schema)
        return {"anyOf": [described["items"], described]} if schema["function"]["function"] is as_list else described

    def model_schema(self, schema: Any) -> dict[str, Any]:
        """A key without a value counts as not given, so any that is optional may be null."""
        described = super().model_schema(schema)
        for key, spec in described.get("properties", {}).items():
            if key not in described.get("required", ()):
                notes = {note: spec.pop(note) for note in ("title", "description", "default") if note in spec}
                forms = spec["anyOf"] if list(spec) == ["anyOf"] else [spec]
                null = {"type": "null"}
                described["properties"][key] = {**notes, "anyOf": forms if null in forms else [*forms, null]}
        return described


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_Generator)
    del schema["properties"]["name"]["default"]
    defined = schema["$defs"]
    for spec in (DatasetSpec, ModelSpec):
        for keys in spec.keys_of_kinds():
            own = keys.model_json_schema(schema_generator=_Generator)
            defined.update(own.get("$defs", {}))
            defined[spec.__name__]["properties"].update(own["properties"])
    defined["DatasetSpec"]["properties"]["task"]["anyOf"][0] = {"enum": [kind.name for kind in registered_kinds()]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "evalreport config"}
