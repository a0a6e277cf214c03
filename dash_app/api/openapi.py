"""The OpenAPI description, made from the table of queries."""

import re
from typing import Any

from benchlake.dash_app.api.paging import DEFAULT_LIMIT, GREATEST_LIMIT
from benchlake.dash_app.links import link
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.options import Percentage, Repeated, options_of
from benchlake.etl.queries.table.query import Query
from benchlake.models import parameters
from benchlake.models.selection import FILTER_KEYS

JsonObject = dict[str, Any]

PREFIX = "/api/v1"
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_SCHEMA_OF_TYPE: dict[object, JsonObject] = {
    str: _TEXT,
    Repeated: _TEXTS,
    bool: {"type": "boolean"},
    Percentage: {"type": "number"},
}
_FILTER_HELP = {"tag": "A tag, or an expression with and, or, not and brackets.", "search": "The tests a search finds."}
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


def description() -> JsonObject:
    """The document at /api/v1/openapi.json."""
    schemas = {
        "Page": {"type": "object", "properties": _PAGE, "required": list(_PAGE)},
        "Error": {"type": "object", "properties": _ERROR, "required": ["error"]},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "benchlake", "version": "1"},
        "servers": [{"url": link(PREFIX)}],
        "paths": {f"/{name}": {"get": _operation(query)} for name, query in QUERIES.items()},
        "components": {"schemas": schemas},
    }


def _operation(query: Query[Any]) -> JsonObject:
    rows = {"description": "The rows.", "content": {**_content("Page"), "text/csv": {"schema": _TEXT}}}
    errors = {status: {"description": text, "content": _content("Error")} for status, text in _ERRORS.items()}
    own_keys = [
        _key(option.url_key, option.help.text, _SCHEMA_OF_TYPE[option.value_type])
        for option in options_of(query.options)
    ]
    return {
        "operationId": query.name,
        "summary": query.summary,
        "parameters": [*_common_keys(), *own_keys],
        "responses": {"200": rows, **errors},
    }


def _common_keys() -> list[JsonObject]:
    """The keys that every endpoint takes."""
    # OpenAPI has no pattern for a key's name. It spells an object in a query as one key for each of its properties.
    any_parameter = {
        "type": "object",
        "propertyNames": {"pattern": f"^{re.escape(parameters.PREFIX)}"},
        "additionalProperties": _TEXT,
    }
    formats = {**_TEXT, "enum": ["json", "csv"], "default": "json"}
    limits = {"type": "integer", "minimum": 1, "maximum": GREATEST_LIMIT, "default": DEFAULT_LIMIT}
    return [
        *(_key(key, _FILTER_HELP.get(key, "A filter; `a,b` means either."), _TEXTS) for key in FILTER_KEYS),
        _key(f"{parameters.PREFIX}NAME", "Filters on the tests' parameters, such as `param.size=8`.", any_parameter),
        _key("since", "A date, an RFC 3339 time, or an age such as 7d.", _TEXT),
        _key("until", "As `since`. It includes the day or the moment that it names.", _TEXT),
        _key("format", "JSON is paged. CSV has every row.", formats),
        _key("limit", "The most rows in a page of JSON.", limits),
        _key("cursor", "Set by a page's `next` link.", _TEXT),
    ]


def _key(name: str, meaning: str, schema: JsonObject) -> JsonObject:
    return {"name": name, "in": "query", "description": meaning, "required": False, "schema": schema}


def _content(schema: str) -> JsonObject:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
