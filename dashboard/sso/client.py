"""The OpenID Connect exchange. Authlib checks the state, the nonce and the signed ID token."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.django_client import OAuth
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError
from requests import RequestException

from dashboard.sso.config import Provider
from dashboard.sso.transport import TimeLimitedApp
from placement.errors import Forbidden
from placement.operations.sso import Person
from placement.operations.users import Assignment

log = logging.getLogger(__name__)


def begin(provider: Provider, request: HttpRequest, callback_url: str) -> HttpResponse:
    with _explained():
        return _client(provider).authorize_redirect(request, callback_url)


def finish(provider: Provider, request: HttpRequest) -> Person:
    """The person whom the provider has sent back."""
    client = _client(provider)
    with _explained():
        token = client.authorize_access_token(request)
        if "id_token" not in token or not (claims := dict(token["userinfo"])).get("sub"):
            raise Forbidden("The provider sent no ID token that names a subject.")
        # Some providers keep the ID token small, and tell the rest only when asked.
        incomplete = _claim(claims, provider.groups_claim) is None or not _name(claims)
        if incomplete and "userinfo_endpoint" in client.server_metadata:
            claims = dict(client.userinfo(token=token)) | claims
    groups = _claim(claims, provider.groups_claim)
    groups = groups if isinstance(groups, list) else [groups]
    roles = [each for each in provider.roles if each.group in groups]
    return Person(
        issuer=provider.issuer,
        subject=str(claims["sub"]),
        name=_name(claims),
        roles=[Assignment(role=each.role, project=each.project) for each in roles],
    )


def _client(provider: Provider) -> Any:
    """A new one for each request, so that the provider's new keys and addresses count at once."""
    return OAuth().register(
        "provider",
        client_cls=TimeLimitedApp,
        client_id=provider.client_id,
        client_secret=provider.client_secret or None,
        issuer=provider.issuer,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": provider.scopes,
            "code_challenge_method": "S256",
            "token_endpoint_auth_method": provider.auth_method
            if provider.client_secret
            else "none",
        },
    )


def _claim(claims: Mapping[str, Any], name: str) -> Any:
    """A claim by its whole name, or else by a path such as realm_access.roles."""
    if name in claims:
        return claims[name]
    outer, _, rest = name.partition(".")
    return _claim(claims[outer], rest) if isinstance(claims.get(outer), dict) else None


def _name(claims: Mapping[str, Any]) -> str:
    verified = claims.get("email") if claims.get("email_verified") is True else None
    return str(claims.get("preferred_username") or verified or claims.get("name") or "")


@contextmanager
def _explained() -> Iterator[None]:
    """Anyone can put text in a callback's address, so the page shows none of the provider's."""
    try:
        yield
    except MismatchingStateError:
        raise Forbidden(
            "That sign-in is too old, or began in another browser. Try again."
        ) from None
    except RequestException as error:
        log.warning("The sign-in provider cannot be reached: %r", error)
        raise Forbidden("The provider cannot be reached. The server's log has the cause.") from None
    except (AuthlibBaseError, JoseError, KeyError, ValueError, RuntimeError) as error:
        if getattr(error, "error", "") == "access_denied":
            raise Forbidden("The provider did not allow the sign-in.") from None
        log.warning("Single sign-on failed: %r", str(error) or error)
        raise Forbidden(
            "The provider's answer was not accepted. The server's log has the cause."
        ) from None
