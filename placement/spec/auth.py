"""Values that come from secrets, and the credentials for an artifact's or a gate's URL."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from placement.spec.fields import (
    MAPPING,
    TEXT,
    TEXT_OR_MAPPING,
    Entries,
    Matching,
    Name,
    Text,
    Value,
    refuse,
)

# These say where a request goes or how its body is sent, so only the HTTP client sets them.
RESERVED_HEADERS = ("host", "connection", "content-length", "content-type", "transfer-encoding")
CREDENTIAL_HEADER = re.compile(r"auth|cookie|credential|key|passw|secret|session|signature|token")
HEADER_VALUE = re.compile(r"[ -~]*")
URL_WITH_LOGIN = re.compile(r"(?P<scheme>[^/]*//)(?P<login>[^/?#]+)@(?P<rest>.*)")


class FromSecret(Value):
    secret: Name


Setting = Annotated[Annotated[Text, TEXT] | Annotated[FromSecret, MAPPING], TEXT_OR_MAPPING]
AuthHeaderName = Annotated[
    str, Matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", 'a header has letters, digits and "-"')
]


class Auth(Value):
    """What to send with each request to a URL."""

    login: FromSecret | None = Field(None, description="Holds user:password, for HTTP Basic.")
    bearer_token: FromSecret | None = None
    headers: Entries[AuthHeaderName, Setting] = {}

    @model_validator(mode="after")
    def _valid_headers(self) -> Self:
        if self.login and self.bearer_token:
            refuse("bearer_token", "Cannot be combined with login.")
        taken = {"authorization"} if self.login or self.bearer_token else set()
        for name, value in self.headers.items():
            field, lower = f"headers.{name}", name.lower()
            if lower in RESERVED_HEADERS:
                refuse(field, "Berth sets this header itself.")
            if lower in taken:
                refuse(field, "Is already set, by another header, login or bearer_token.")
            if isinstance(value, str) and CREDENTIAL_HEADER.search(lower):
                refuse(field, "Viewers can read documents, so give this as {secret: NAME}.")
            if isinstance(value, str) and not HEADER_VALUE.fullmatch(value):
                refuse(field, "Must be one line of ASCII text.")
            taken.add(lower)
        return self

    def check_url(self, url: str) -> None:
        """For the validator of the value that holds this and the URL."""
        in_headers = any(name.lower() == "authorization" for name in self.headers)
        if (self.bearer_token or in_headers) and URL_WITH_LOGIN.fullmatch(url):
            refuse("auth", "Sets the Authorization header, so the URL cannot hold a login too.")

    def secret_fields(self) -> Iterator[tuple[str, str]]:
        """The path of each field that names a secret, and that name."""
        headers = {f"headers.{name}": value for name, value in self.headers.items()}
        fields = {"login": self.login, "bearer_token": self.bearer_token} | headers
        for path, value in fields.items():
            if isinstance(value, FromSecret):
                yield f"auth.{path}", value.secret

    def resolved_login(self, secrets: Mapping[str, str]) -> str:
        # A value that was read from a file usually ends with a line break.
        return secrets[self.login.secret].rstrip("\r\n") if self.login else ""

    def resolved_headers(self, secrets: Mapping[str, str]) -> dict[str, str]:
        """Every header but that of the login."""
        headers = {
            name: (value if isinstance(value, str) else secrets[value.secret]).strip()
            for name, value in self.headers.items()
        }
        if self.bearer_token:
            headers["Authorization"] = f"Bearer {secrets[self.bearer_token.secret].strip()}"
        return headers
