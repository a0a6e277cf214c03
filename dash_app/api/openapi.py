"""The OpenAPI description, made from the table of endpoints."""

from typing import Any

from benchlake.dash_app.api.endpoints import ENDPOINTS, Endpoint, Parameter
from benchlake.dash_app.api.paging import DEFAULT_LIMIT, GREATEST_LIMIT
from benchlake.dash_app.links import link
from benchlake.models.selection import FILTER_KEYS

PREFIX = "/api/v1"
_EXPRESSIONS = {"tag": "A tag, or an expression with and, or, not and brackets.", "search": "The tests a search finds."}
_COMMON = (
    *(Parameter(key, _EXPRESSIONS.get(key, "A filter; `a,b` means either."), repeats=True) for key in FILTER_KEYS),
    Parameter("since", "A date, an RFC 3339 time, or an age such as 7d."),
    Parameter("until", "As `since`. It includes the day or the moment that it names."),
    Parameter("format", "JSON is paged. CSV has every row."),
    Parameter("limit", "The most rows in a page of JSON.", "integer"),
    Parameter("cursor", "Set by a page's `next` link."),
)
_BOUNDS: dict[str, dict[str, Any]] = {
    "format": {"enum": ["json", "csv"], "default": "json"},
    "limit": {"minimum": 1, "maximum": GREATEST_LIMIT, "default": DEFAULT_LIMIT},
}
_ERRORS = {
    "400": "A key or a value is wrong.",
    "409": "The data changed since the first page. Start again at `first`.",
    "503": "The lake cannot be read.",
}
_PAGE = {
    "count": {"type": "integer", "description": "The rows in this page."},
    "total": {"type": ["integer", "null"], "description": "The rows in all pages; null if that takes reading them."},
    "next": {"type": ["string", "null"], "format": "uri-reference", "description": "Null on the last page."},
    "snapshot": {"type": ["string", "null"], "format": "date-time", "description": "When the data was published."},
    "warnings": {"type": "array", "items": {"type": "string"}},
    "rows": {"type": "array", "items": {"type": "object"}, "description": "Their keys are the columns of the CSV."},
}
_ERROR = {"error": {"type": "string"}, "first": {"type": "string", "format": "uri-reference"}}


def description() -> dict[str, Any]:
    schemas = {
        "Page": {"type": "object", "properties": _PAGE, "required": list(_PAGE)},
        "Error": {"type": "object", "properties": _ERROR, "required": ["error"]},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "benchlake", "version": "1"},
        "servers": [{"url": link(PREFIX)}],
        "paths": {f"/{endpoint.name}": {"get": _operation(endpoint)} for endpoint in ENDPOINTS},
        "components": {"schemas": schemas},
    }


def _operation(endpoint: Endpoint) -> dict[str, Any]:
    rows = {"description": "The rows.", "content": {**_content("Page"), "text/csv": {"schema": {"type": "string"}}}}
    errors = {status: {"description": text, "content": _content("Error")} for status, text in _ERRORS.items()}
    parameters = {parameter.name: parameter for parameter in (*_COMMON, *endpoint.parameters)}
    return {
        "operationId": endpoint.name,
        "summary": endpoint.summary,
        "parameters": list(map(_parameter, parameters.values())),
        "responses": {"200": rows, **errors},
    }


def _parameter(parameter: Parameter) -> dict[str, Any]:
    schema = {"type": parameter.type, **_BOUNDS.get(parameter.name, {})}
    return {
        "name": parameter.name,
        "in": "query",
        "description": parameter.description,
        "required": parameter.required,
        "schema": {"type": "array", "items": schema} if parameter.repeats else schema,
    }


def _content(schema: str) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
