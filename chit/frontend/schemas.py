"""The JSON Schemas for editors. `python -m chit.frontend.schemas` writes them to grammar/."""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from chit.frontend.models.base import Model
from chit.frontend.models.config import Config
from chit.frontend.models.manifest import Manifest
from chit.frontend.models.routine import Routine
from chit.frontend.models.tasks import Batch, Plan

MODELS: dict[str, type[Model]] = {
    "config": Config,
    "routine": Routine,
    "manifest": Manifest,
    "plan": Plan,
    "batch": Batch,
}


class _Generator(GenerateJsonSchema):
    """In the models None stands for an absent key. A file may not say `null`."""

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if (key, value) != ("default", None)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text(name: str) -> str:
    schema = MODELS[name].model_json_schema(schema_generator=_Generator)
    head = {"$schema": _Generator.schema_dialect, "title": f"chit {name}"}
    return json.dumps(head | schema | head, indent=2) + "\n"


if __name__ == "__main__":
    for name in MODELS:
        Path(str(files("chit.grammar") / f"{name}.schema.json")).write_text(schema_text(name))
