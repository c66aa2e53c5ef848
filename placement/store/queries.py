"""Queries that run in every pass or for every report, and so are turned into SQL only once.

The ORM takes longer to write a query than the database takes to answer it. Here a function builds
the query from parameters, and later calls only fill in their values:

    names_on = Rows(lambda hosts: Instance.objects.filter(host_id__in=hosts), "name")
    names_on([1, 2])

A value is a number or a text, or for `__in`, any number of ids or `Names`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC
from typing import Any, Generic, NamedTuple, TypeVar

from django.db import connection, models
from django.db.models.base import ModelState
from django.db.models.expressions import RawSQL
from django.db.models.sql import UpdateQuery

from placement.store import bulk

M = TypeVar("M", bound=models.Model)
FIELDS: dict[type, "models.Field[Any, Any]"] = {
    int: models.BigIntegerField(),
    float: models.FloatField(),
    str: models.TextField(),
}


class Names(set[str]):
    """Tells texts from ids, even if there are none."""


Value = int | float | str | Iterable[int] | Names


class _Parameter:
    """Stands for the value at this position in a call."""

    def __init__(self, position: int) -> None:
        self.position = position

    def expression(self, example: Value) -> RawSQL:
        if field := FIELDS.get(type(example)):
            return RawSQL("%s", [self], field)
        among = bulk.AMONG[connection.vendor]
        is_text = isinstance(example, Names)
        return RawSQL(among.replace("bigint", "text") if is_text else among, [self])

    def value(self, values: Sequence[Any]) -> Any:
        value = values[self.position]
        return value if type(value) in FIELDS else bulk.id_list(value)


def _parameters(values: Sequence[Value]) -> list[RawSQL]:
    return [_Parameter(position).expression(each) for position, each in enumerate(values)]


def _filled(parameters: Sequence[Any], values: Sequence[Value]) -> list[Any]:
    return [each.value(values) if isinstance(each, _Parameter) else each for each in parameters]


class Rows:
    """As `bulk.select`."""

    def __init__(
        self, build: Callable[..., models.QuerySet[Any]], *columns: Any, exact: bool = False
    ) -> None:
        self.build, self.columns, self.exact = build, columns, exact
        self.selection: bulk.Selection | None = None

    def __call__(self, *values: Value) -> list[bulk.Row]:
        if not self.selection:
            rows = self.build(*_parameters(values))
            self.selection = bulk.Selection(rows, self.columns, exact=self.exact)
        return self.selection.fetch(_filled(self.selection.parameters, values))

    def column(self, *values: Value) -> list[Any]:
        return [value for (value,) in self(*values)]


def earliest(rows: Callable[[], models.QuerySet[Any]], time: str) -> Rows:
    """The least value in that column, if there is one."""
    given = {f"{time}__isnull": False}
    return Rows(lambda: rows().filter(**given).order_by(time)[:1], time, exact=True)


class Objects(Generic[M]):
    """As `select_related`, at a fifth of the cost for each row. A related row that several have
    in common is one object. A column in `defer` is read only if it is used, with a query a row."""

    def __init__(
        self,
        model: type[M],
        build: Callable[..., models.QuerySet[M]],
        *related: str,
        defer: Collection[str] = (),
    ) -> None:
        self.own = _Columns.of(model, 0, defer)
        self.related: list[tuple[Any, _Columns]] = []
        columns = list(self.own.names)
        for name in related:
            relation: Any = model._meta.get_field(name)
            self.related.append((relation, _Columns.of(relation.related_model, len(columns))))
            columns += (f"{name}__{each}" for each in self.related[-1][1].names)
        self.rows = Rows(build, *columns, exact=True)

    def __call__(self, *values: Value) -> list[M]:
        rows = self.rows(*values)
        found = [self.own.object_in(row) for row in rows]
        for relation, columns in self.related:
            known: dict[int | None, Any] = {None: None}
            for each, row in zip(found, rows, strict=True):
                if (key := row[columns.first]) not in known:
                    known[key] = columns.object_in(row)
                relation.set_cached_value(each, known[key])
        return found


class _Columns(NamedTuple):
    """Those of one model, within a row. The first is its id."""

    model: type[models.Model]
    first: int
    names: list[str]
    as_text: list["models.Field[Any, Any]"]  # those that SQLite stores as text

    @classmethod
    def of(cls, model: type[models.Model], first: int, defer: Collection[str] = ()) -> "_Columns":
        fields = [field for field in model._meta.fields if field.name not in defer]
        as_text = [f for f in fields if isinstance(f, models.DateTimeField | models.UUIDField)]
        return cls(model, first, [field.attname for field in fields], list(as_text))

    def object_in(self, row: bulk.Row) -> Any:
        values = dict(zip(self.names, row[self.first :], strict=False))
        for field in self.as_text:
            if isinstance(text := values[field.attname], str):
                value = field.to_python(text)
                is_time = isinstance(field, models.DateTimeField)
                values[field.attname] = value.replace(tzinfo=UTC) if is_time else value
        made = self.model.__new__(self.model)
        made.__dict__, made._state = values, ModelState()
        made._state.adding, made._state.db = False, "default"
        return made


class Update:
    """`build` gives the rows, and what to set in them."""

    def __init__(
        self, build: Callable[..., tuple[models.QuerySet[Any], Mapping[str, Any]]]
    ) -> None:
        self.build = build
        self.statement: tuple[str, Sequence[Any]] | None = None

    def __call__(self, *values: Value) -> None:
        if not self.statement:
            rows, changes = self.build(*_parameters(values))
            query: Any = rows.query.chain(UpdateQuery)
            query.add_update_values(changes)
            self.statement = query.get_compiler(connection=connection).as_sql()
        sql, parameters = self.statement
        with connection.cursor() as cursor:
            cursor.execute(sql, _filled(parameters, values))
