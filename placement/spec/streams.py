"""What streams carry between a client and agents. docs/agent-protocol.md describes each field."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from placement.spec.fields import Entries, Value
from placement.spec.messages import Id, Large, Output, Seconds, Small

TOKEN = "[0-9a-f]{32}"
LONG_POLL_SECONDS = 1.0  # for which a read is held
FRAME_BYTES = 2**18

Token = Annotated[str, Field(pattern=f"^{TOKEN}$")]
Base64 = Annotated[
    str,
    Field(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"),
    Field(max_length=2 * FRAME_BYTES),
]
Cells = Annotated[int, Field(ge=0, lt=2**16)]


class OutputFrame(BaseModel):
    type: Literal["line", "stdout", "stderr", "note", "end"]
    instance: Annotated[str, Field(pattern=r"^[!-~]{0,128}$")] = ""
    time: Seconds | None = None
    text: Output = ""
    data: Base64 = ""
    status: Small | None = None
    skipped: Large = 0


class InputFrame(Value):
    type: Literal["stdin", "eof", "resize"]
    data: Base64 = Field("", description="For `stdin`, in Base64.")
    rows: Cells = 0
    columns: Cells = 0


class Sending(BaseModel):
    seat: Id
    stream: Token
    sequence: Large  # 0 sends nothing, and only asks how far this host has got
    frames: list[OutputFrame] = Field([], max_length=5_000, fail_fast=True)
    positions: Entries[Annotated[str, Field(max_length=300)], Large] = {}


class Receiving(BaseModel):
    seat: Id
    stream: Token
    after: Large
