"""What a caller sends to identify itself, from the current values of its project's secrets."""

from typing import Any

import httpx
from django.db.models import OuterRef, Subquery

from placement.agent.system.masking import Masker
from placement.models import Secret, SecretVersion
from placement.models.secrets import decrypt
from placement.outbound import outbound_http
from placement.spec.auth import HEADER_VALUE, Auth


class Credentials:
    def __init__(self, auth: Auth, project: str) -> None:
        self.auth = auth
        self.names = {name for _, name in auth.secret_fields()}
        versions = SecretVersion.objects.filter(
            project=OuterRef("project"), name=OuterRef("name"), number=OuterRef("number")
        )
        rows = Secret.objects.filter(project__name=project, name__in=self.names)
        found = rows.values_list("name", Subquery(versions.values("encrypted")))
        self.values = {name: decrypt(encrypted) for name, encrypted in found}

    def call(self, method: str, url: str, **content: Any) -> tuple[int, bytes]:
        """As `outbound_http.call`, which also fails if the credentials are refused."""
        if missing := self.names - self.values.keys():
            raise outbound_http.CallFailed(f"There is no secret {min(missing)}.")
        headers = self.auth.resolved_headers(self.values)
        for name, value in headers.items():
            if not HEADER_VALUE.fullmatch(value):
                message = f"The secret for the header {name} is not one line of ASCII text."
                raise outbound_http.CallFailed(message)
        if self.auth.login:
            user, _, password = self.auth.resolved_login(self.values).partition(":")
            content["auth"] = user, password
        status, body = outbound_http.call(method, url, headers=headers, **content)
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise outbound_http.CallFailed(self._refusal(status))
        return status, body

    def mask(self, message: str) -> str:
        """For a message that quotes an answer, which may repeat what was sent."""
        return Masker(self.values.values()).text(message)

    def _refusal(self, status: int) -> str:
        answer = f"It answered {status} {httpx.codes.get_reason_phrase(status)}"
        if self.names:
            return f"{answer}: it does not accept the secret {' or '.join(sorted(self.names))}."
        return f"{answer}. Give a login, bearer_token or headers under auth."
