"""Authlib calls the provider with `requests`, whose timeout applies to each read. These classes
make it use the server's own calls, which have a limit in total."""

import os
import ssl
from io import BytesIO
from typing import Any

from authlib.integrations.django_client import DjangoOAuth2App
from authlib.integrations.requests_client import OAuth2Session
from requests import PreparedRequest, RequestException, Response
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from placement.outbound import outbound_http


class _Adapter(HTTPAdapter):
    def send(self, request: PreparedRequest, *_: Any, **options: Any) -> Response:
        try:
            status, body, headers = outbound_http.exchange(
                request.method or "",
                request.url or "",
                _trusting(options["verify"]),
                headers=dict(request.headers),
                content=request.body,
            )
        except outbound_http.CallFailed as error:
            raise RequestException(str(error)) from None
        response = Response()
        response.request, response.url = request, request.url or ""
        response.status_code, response.raw = status, BytesIO(body)
        response.headers.update(headers)
        return response


def _trusting(verify: str | bool) -> ssl.SSLContext:
    """`verify` is True, or the file or folder that REQUESTS_CA_BUNDLE names."""
    path = verify if isinstance(verify, str) else DEFAULT_CA_BUNDLE_PATH
    if os.path.isdir(path):
        return ssl.create_default_context(capath=path)
    return ssl.create_default_context(cafile=path)


class _Session(OAuth2Session):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for scheme in ("http://", "https://"):
            self.mount(scheme, _Adapter())


class TimeLimitedApp(DjangoOAuth2App):
    client_cls = _Session
