"""Every refusal, in one shape."""

import logging
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, JsonResponse, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.views.decorators.csrf import csrf_exempt
from rest_framework.exceptions import APIException

from placement import errors
from placement.spec import limits
from placement.spec.errors import Invalid, Problem

REFUSALS = {
    errors.Forbidden: (403, "forbidden"),
    errors.NotFound: (404, "not_found"),
    errors.Outdated: (412, "outdated"),
    errors.Unavailable: (503, "unavailable"),
}
CODES = {401: "unauthenticated", 403: "forbidden", 404: "not_found"}

log = logging.getLogger(__name__)


def handle(error: Exception, context: dict[str, Any]) -> JsonResponse:
    match error:
        case Invalid():
            return refusal(400, "invalid", str(error), *error.problems)
        case errors.NeedsConfirmation():
            code = "stale_plan" if error.stale else "needs_confirmation"
            return refusal(409, code, str(error), **error.plan)
        case errors.Refused():
            return refusal(*REFUSALS.get(type(error), (409, "conflict")), str(error))
        case RequestDataTooBig():
            return too_large()
        case SuspiciousOperation() | MultiPartParserError():
            return refusal(400, "invalid", str(error))
        case UnreadablePostError():
            return refusal(400, "invalid", "The body stopped before its end.")
        case OperationalError() | InterfaceError():
            cause = "The disk is full" if "full" in str(error) else "The database is not available"
            return refusal(503, "unavailable", f"{cause}. Try again.")
        case APIException(status_code=status):
            answer = refusal(status, CODES.get(status, error.default_code), str(error.detail))
            if status == 401:
                answer["WWW-Authenticate"] = "Bearer"
            return answer
    log.error("The request failed.", exc_info=error)
    return refusal(500, "internal", "Something went wrong in the server. Its log has the cause.")


def refusal(
    status: int, code: str, message: str, /, *problems: Problem, **plan: Any
) -> JsonResponse:
    listed = [{k: v for k, v in vars(each).items() if k != "missing_secret"} for each in problems]
    return JsonResponse(
        plan | {"error": code, "message": message, "problems": listed}, status=status
    )


def too_large(limit: int = limits.INPUT_BYTES) -> JsonResponse:
    return refusal(413, "too_large", f"Larger than {limit >> 20} MiB.")


@csrf_exempt
@login_not_required
def no_such_route(request: HttpRequest) -> JsonResponse:
    return refusal(404, "not_found", "There is no such route. /api/v1/docs/ lists them.")
