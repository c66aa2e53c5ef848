"""Documents that say when rollouts are held."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, model_validator

from placement.spec.errors import nearest
from placement.spec.fields import (
    Document,
    Duration,
    Items,
    Line,
    Matching,
    Name,
    Value,
    refuse,
)

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[str, ...] = get_args(Day)
WEEK = 7 * 86_400


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"Unknown time zone.{nearest(name, available_timezones())}") from None
    return name


def _day(value: Any) -> Any:
    return value[:3].lower() if isinstance(value, str) else value


def _in_utc(moment: datetime) -> datetime:
    if not 1970 < moment.year < 9999:
        raise ValueError("The year is out of range.")
    return moment.astimezone(UTC)


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
TimeZone = Annotated[Line, AfterValidator(_time_zone)]


class Weekly(Value):
    days: Annotated[Items[Annotated[Day, BeforeValidator(_day)]], Field(min_length=1)]
    start: Annotated[str, Matching(r"([01]\d|2[0-3]):[0-5]\d", "give a time such as 17:00")] = (
        "00:00"
    )
    duration: Duration = 86_400.0
    time_zone: TimeZone = "UTC"

    @model_validator(mode="after")
    def _fits_a_week(self) -> Self:
        if not 0 < self.duration <= WEEK:
            refuse("duration", "Must be above 0, and at most 7d.")
        return self

    def windows(self, now: datetime) -> list[tuple[datetime, datetime]]:
        """Those that began in the last week, as clocks on the wall show them."""
        zone = ZoneInfo(self.time_zone)
        days = [now.astimezone(zone).date() - timedelta(days=back) for back in range(8)]
        at = time.fromisoformat(self.start)
        starts = [datetime.combine(d, at, zone) for d in days if DAYS[d.weekday()] in self.days]
        return [(start, start + timedelta(seconds=self.duration)) for start in starts]


class Freeze(Document):
    """A time in which rollouts are held. Repair, scaling and undo go on."""

    kind: Literal["Freeze"] = "Freeze"
    projects: Items[Name] = Field((), description="Absent: every project.")
    start: Moment | None = Field(None, description="Absent: at once.")
    end: Moment | None = None
    weekly: Weekly | None = None
    reason: Line = ""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.weekly and (others := self.given("start", "end")):
            refuse(others[0], "Cannot be combined with weekly.")
        if not self.weekly and not self.end:
            refuse("end", "Give an end, or weekly.")
        if self.start and self.end and self.end <= self.start:
            refuse("end", "Must be after the start.")
        return self

    def until(self, project: str, now: datetime) -> datetime | None:
        """When it releases this project, if it holds it now."""
        if self.projects and project not in self.projects:
            return None
        windows = (
            self.weekly.windows(now) if self.weekly else [(self.start or now, self.end or now)]
        )
        return max((end for start, end in windows if start <= now < end), default=None)
