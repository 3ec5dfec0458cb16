"""Request bodies in the OpenAPI document, for routes that read their bodies themselves."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from forgerl.wire import OPTIONAL_FIELDS, Record
from forgerl_server.episodes.requests import ForkRequest, ResetRequest, StepRequest

_REFERENCE = "#/components/schemas/{model}"
_BODIES = (ResetRequest, StepRequest, ForkRequest, Record)


def takes(model: type[BaseModel] | None, required: bool = True) -> dict[str, Any]:
    return _body(_reference(model) if model else {"type": "object"}, required)


def takes_batch(model: type[BaseModel] | None) -> dict[str, Any]:
    items = {"type": "array", "items": _reference(model) if model else {"type": "string"}}
    return _body({"type": "object", "properties": {"items": items}, "required": ["items"]}, True)


def add_body_schemas(app: FastAPI) -> None:
    generate = app.openapi

    def with_bodies() -> dict[str, Any]:
        document = generate()
        _, schemas = models_json_schema(
            [(model, "validation") for model in _BODIES], ref_template=_REFERENCE
        )
        components = document["components"]
        components["schemas"] = schemas["$defs"] | components["schemas"]
        observation = components["schemas"]["Observation"]  # `?fields=` may leave some out.
        observation["required"] = [f for f in observation["required"] if f not in OPTIONAL_FIELDS]
        return document

    app.openapi = with_bodies  # type: ignore[method-assign]


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def _body(schema: dict[str, Any], required: bool) -> dict[str, Any]:
    content = {"application/json": {"schema": schema}}
    return {"requestBody": {"required": required, "content": content}}
