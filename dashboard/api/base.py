"""What all routes share: typed parameters, their description, and paging."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, get_type_hints

from django.db.models import QuerySet
from django.http import HttpResponseBase
from rest_framework import pagination, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api import inputs
from dashboard.api.access import actor_of
from dashboard.api.schema import IGNORED, Contract
from dashboard.display.problems import unnumbered
from placement.access.actors import Actor
from placement.spec.errors import Invalid, Problem

Handler = Callable[..., Any]
NAME = "[A-Za-z0-9][A-Za-z0-9_.-]*"
NUMBER = "[0-9]{1,18}"


class Routes(viewsets.ViewSet):
    lookup_field = "name"
    lookup_value_regex = NAME

    @property
    def actor(self) -> Actor:
        return actor_of(self.request)

    def page(
        self,
        rows: QuerySet[Any],
        given: inputs.Listing,
        order: tuple[str, ...],
        show: Callable[[list[Any]], Iterable[Any]],
    ) -> Response:
        paging = pagination.CursorPagination()
        paging.ordering, paging.page_size = order, min(given.limit, inputs.MOST_ROWS)
        try:
            found = paging.paginate_queryset(given.narrow(rows), self.request) or []
        except ValueError:
            raise Invalid(Problem("Belongs to another list.", "cursor")) from None
        links = {"next": paging.get_next_link(), "previous": paging.get_previous_link()}
        return Response({"results": list(show(found)), **links})


def route(answer: Any = None, *, body: Any = None, **more: Any) -> Callable[[Handler], Handler]:
    """Gives a handler its validated `given` parameter, and describes it for the schema.

    A handler with a `body` reads that itself. `answer` is for one that returns a `Response`.
    """

    def decorate(handler: Handler) -> Handler:
        hints = get_type_hints(handler)
        model = hints.get("given", inputs.Nothing)

        @wraps(handler)
        def serve(self: Routes, request: Request, **path: str) -> HttpResponseBase:
            from_body = body is None and request.method == "POST"
            given = inputs.parameters(model, request, from_body=from_body)
            try:
                result = handler(self, **path, **({"given": given} if "given" in hints else {}))
            except Invalid as error:
                if body in (None, IGNORED):  # the caller sent no documents
                    raise unnumbered(error) from None
                raise
            return result if isinstance(result, HttpResponseBase) else Response(result)

        serve.contract = Contract(model, body, answer or hints["return"], **more)  # type: ignore[attr-defined]
        return serve

    return decorate


class Numbered(Routes):
    lookup_field = "id"
    lookup_value_regex = NUMBER


def single_page(results: Sequence[Any]) -> dict[str, Any]:
    """For a list that is short, or has to be worked out whole."""
    return {"results": results, "next": None, "previous": None}
