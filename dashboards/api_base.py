"""What all the API's routes share: the token, and how a bad request is answered."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.openapi.schema import OpenAPISchema

from ingest.errors import Unavailable, UserError

MAX_FAULTS = 5  # that one answer names

_TOKEN = {"type": "http", "scheme": "bearer", "description": "From `ciwatch token create NAME --scope SCOPE`"}
_DETAIL = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
_BAD_REQUEST = {"description": "A bad value, in a sentence", "content": {"application/json": {"schema": _DETAIL}}}

FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """The gate checks tokens before Ninja sees a request, so Ninja has to be told of them."""
        schema = super().get_openapi_schema(**options)
        schema["components"]["securitySchemes"] = {"token": _TOKEN}
        schema["security"] = [{"token": []}]
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"][400] = _BAD_REQUEST
        return schema


api = Api(title="ciwatch", version="1", description="Times are ISO 8601 in UTC, `_s` is seconds, unknown is null.")


@api.exception_handler(UserError)
def _explain(request: HttpRequest, error: UserError) -> HttpResponse:
    status = 503 if isinstance(error, Unavailable) else 400
    return api.create_response(request, {"detail": str(error)}, status=status)


@api.exception_handler(ValidationError)
def _explain_values(request: HttpRequest, error: ValidationError) -> HttpResponse:
    faults = "; ".join(_in_words(fault) for fault in error.errors[:MAX_FAULTS])
    return _explain(request, UserError(f"Bad value for {faults}; see /api/v1/docs."))


def _in_words(fault: dict[str, Any]) -> str:
    source, *path = fault["loc"]
    if source == "body":
        path = path[1:]  # the first is the name of the view's argument
    name = ".".join(map(str, path)) or f"the {source}"
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{name}: {message[:1].lower()}{message[1:]}"
