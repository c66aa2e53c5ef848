"""How an agent checks an instance."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from placement.spec.fields import Duration, Entries, Items, Matching, Positive, Text, Value, refuse


def _arguments(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("Must be a list such as [app, --flag]: no shell splits it into words.")
    return value


Command = Annotated[Items[Text], Field(min_length=1), BeforeValidator(_arguments)]
UrlPath = Annotated[str, Matching(r"/[!-~]{0,2047}", "give a path such as /healthz")]
HeaderName = Annotated[str, Matching(r"[A-Za-z0-9_-]{1,100}", "give a name such as X-Probe")]
HeaderValue = Annotated[str, Matching(r"[ -~]{0,4096}", "give one line of ASCII text")]
GrpcService = Annotated[str, Matching(r"[!-~]{1,253}", "give a name such as shop.v1.Cart")]


class Check(Value):
    http: UrlPath | None = Field(None, description="Passes on 2xx from the instance's port.")
    tcp: bool = False
    grpc: bool = Field(False, description="Passes if the gRPC health service answers SERVING.")
    grpc_service: GrpcService | None = Field(None, description="Absent: the whole gRPC server.")
    command: Command | None = None
    tls: bool = Field(False, description="For http or grpc. The certificate is not verified.")
    headers: Entries[HeaderName, HeaderValue] = Field({}, description="${NAME} comes from its env.")
    mode: Literal["traffic", "local"] | None = Field(
        None,
        description="local also tries loopback, sends no exposed host name and follows no "
        "redirect. Absent: traffic.",
    )
    interval: Duration = 5.0
    timeout: Duration = 2.0

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [bool(self.http), self.tcp, self.grpc, bool(self.command)].count(True) != 1:
            refuse("", "Give one of http, tcp, grpc and command.")
        for name in ("interval", "timeout"):
            if not getattr(self, name):
                refuse(name, "Must be above 0.")
        if self.tls and not (self.http or self.grpc):
            refuse("tls", "Only used with http or grpc.")
        if self.headers and not self.http:
            refuse("headers", "Only used with http.")
        if self.grpc_service and not self.grpc:
            refuse("grpc_service", "Only used with grpc.")
        if self.mode and self.command:
            refuse("mode", "Only used with http, tcp or grpc.")
        return self

    @property
    def needs_newer_agent(self) -> bool:
        """Whether a field says what an agent without the feature `checks` would ignore."""
        return bool(self.tls or self.headers or self.mode == "traffic")


class Health(Check):
    start_period: Duration = Field(300.0, description="How long it may take to pass at first.")
    restart_after: Positive = Field(3, description="Failed checks in a row before a restart.")
