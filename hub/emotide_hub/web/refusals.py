"""How a refusal reaches its reader: as JSON for a program or a form's script, and otherwise as a page."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from emotide_hub.staff.throttle import TooManyAttempts
from emotide_hub.staff.viewer import NotFound
from emotide_hub.validation import FieldError
from emotide_hub.web import access, api
from emotide_hub.web.edits import SecondThought
from emotide_hub.web.pages import rendering

# In place of the words of Starlette and Pydantic, which are for programmers.
_REASONS = {
    "Not Found": "there is nothing at this address",
    "Method Not Allowed": "this address cannot be opened in that way",
}
_RULES = {
    "int_parsing": "must be a whole number",
    "bool_parsing": "must be true or false",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than_equal": "must be at most {le:,}",
    "less_than": "must be under {lt:,}",
    "literal_error": "must be {expected}",
    "extra_forbidden": "is not a known parameter",
    "missing": "is missing",
}


def refuse(request: Request, error: Exception) -> Response:
    headers = None
    from_program = request.url.path.startswith(api.router.prefix) and not access.is_browsing(request)
    if isinstance(error, HTTPException):
        status, reason, headers = error.status_code, _REASONS.get(error.detail, error.detail), error.headers
    elif isinstance(error, RequestValidationError):
        status, reason = 400, "; ".join(map(_as_reported if from_program else _broken_rule, error.errors()))
    else:
        status = 404 if isinstance(error, NotFound) else 429 if isinstance(error, TooManyAttempts) else 400
        reason = str(error)
    if not (from_program or rendering.from_script(request)):
        return rendering.page(
            request, "refusal.html", status=status, reason=reason, back=access.came_from(request)
        )
    answer: dict[str, Any] = {"detail": reason}
    if isinstance(error, FieldError):
        answer["field"] = error.field
    if isinstance(error, SecondThought):
        answer |= {"key": error.key, "choices": error.choices}
    return JSONResponse(answer, status, headers)


def _as_reported(error: Mapping[str, Any]) -> str:
    return f"{error['loc'][-1]}: {error['msg']}"


def _broken_rule(error: Mapping[str, Any]) -> str:
    rule = _RULES.get(error["type"], "cannot be used").format_map(error.get("ctx", {}))
    return f"“{error['loc'][-1]}” in the address {rule}"
