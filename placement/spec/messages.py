"""What agents send. docs/agent-protocol.md describes each field."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, field_validator
from pydantic.dataclasses import dataclass

from placement.agent.system.address_syntax import address_fault
from placement.spec import limits, selectors
from placement.spec.artifacts import Sha256
from placement.spec.fields import NAME, Address, Entries, HostName, Labels, Name, Port, few_entries
from placement.spec.run import PortName

PROTOCOL = 1
MESSAGE_BYTES = 4 * 2**20
BYTES_PER_INSTANCE = 1_024  # that a report may have beyond that
LONG_POLL_SECONDS = 15.0  # for which a request for orders is held
DATA_FOLDER = rf"^[A-Za-z0-9][A-Za-z0-9_.-]{{0,119}}/{NAME}-[0-9]{{1,12}}$"

Id = Annotated[str, Field(pattern=r"^[!-~]{1,64}$")]
ReportedKey = Annotated[str, Field(pattern=f"^{selectors.KEY}$")]  # faster to check than `Key`
Pin = Annotated[str, Field(pattern=r"^[0-9]{1,15}\.[0-9]{1,9}$")]
Digest = Annotated[str, Field(pattern=r"^sha(256|512):[0-9a-f]{64,128}$")]
Small = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Large = Annotated[int, Field(ge=0, le=limits.QUANTITY)]
Seconds = Annotated[float, Field(ge=0, lt=2**35)]
Capacity = Annotated[dict[ReportedKey, Large], Field(max_length=100), BeforeValidator(few_entries)]
# Programs write anything, and PostgreSQL stores no NUL.
Output = Annotated[str, AfterValidator(lambda text: text[-65_536:].replace("\0", "\ufffd"))]


class AgentFacts(BaseModel):
    address: Address | None = None
    capacity: Capacity = Field(default_factory=dict)  # pydantic would deep-copy a default of {}
    version: Annotated[str, Field(pattern=r"^[!-~]{0,64}$")] = ""
    features: list[ReportedKey] = Field(default_factory=list, max_length=100, fail_fast=True)
    root: bool | None = None
    machine: Annotated[str, Field(pattern=r"^[!-~]{0,64}$")] = ""


class Join(AgentFacts):
    name: HostName
    credential: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{43,200}$", repr=False)]
    labels: Labels = {}

    @field_validator("address")
    @classmethod
    def _is_possible(cls, address: str | None) -> str | None:
        """Reports are not checked, so that an agent which has joined with such an address works."""
        if address and (fault := address_fault(address)):
            raise ValueError(fault)
        return address


class Sample(BaseModel):
    cpu: Large
    memory: Large
    seconds: Seconds  # since the sample before
    minute_cpu: Large | None = None
    minute_memory: Large = 0


class Poll(BaseModel):
    seat: Id
    seen: Large
    usage: dict[Id, Sample] = Field(default_factory=dict, max_length=10_000)


class PartRequest(BaseModel):
    seat: Id
    project: Name
    sha256: Sha256
    part: Annotated[Small, Field(ge=0)]


class Answer(BaseModel):
    id: Id
    verdict: Literal["ok", "refused", "failed", "retrying"]
    message: Output = ""


class Log(BaseModel):
    end: Large
    text: Output
    times: list[tuple[Large, Seconds]] = Field([], max_length=2_000, fail_fast=True)


@dataclass(slots=True)  # a model takes five times the memory, and a whole fleet's may be waiting
class InstanceReport:
    instance: Annotated[str, Field(pattern=r"^[!-~]{1,230}$")]
    start: Id
    state: Literal[
        "waiting", "fetching", "starting", "ready", "unhealthy", "failed", "stopping", "gone"
    ]
    port: Annotated[int, Field(ge=1, le=65_535, strict=True)] | None = None
    ports: Entries[PortName, Port] | None = None
    former_address: Address = ""
    active: bool = False
    failures: Annotated[Small, Field(ge=0)] = 0
    message: Output = ""
    exit: Small | None = None
    output: Output = ""
    list_version: Large | None = None
    reload_failed: bool = False
    answer: Answer | None = None
    log: Log | None = None


class ReleaseReport(BaseModel):
    id: Id
    state: Literal["running", "succeeded", "failed", "unknown", "cancelled"]
    exit: Small | None = None
    output: Output = ""


class PatchReport(BaseModel):
    id: Id
    state: Literal["running", "succeeded", "failed"]
    message: Output = ""
    output: Output = ""


class DataFolder(BaseModel):
    name: Annotated[str, Field(pattern=DATA_FOLDER)]
    size: Large | None = None
    used_at: float | None = Field(None, allow_inf_nan=False)
    error: Output = ""


class DataReport(BaseModel):
    root: Annotated[Output, Field(min_length=1)]
    folders: list[DataFolder] = Field([], max_length=10_000, fail_fast=True)
    lacking: list[Id] = Field([], max_length=10_000, fail_fast=True)


class Report(AgentFacts):
    seat: Id
    sequence: Large
    instances: list[InstanceReport] = Field(fail_fast=True)
    data: DataReport | None = None
    patch: PatchReport | None = None
    digests: Entries[Pin, Digest] = Field(default_factory=dict)
    jobs: Entries[Id, Annotated[str, Field(pattern=r"^[!-~]{1,230}$")]] = Field(
        default_factory=dict
    )
    releases: list[ReleaseReport] = Field(
        default_factory=list, max_length=limits.LIST_ITEMS, fail_fast=True
    )
