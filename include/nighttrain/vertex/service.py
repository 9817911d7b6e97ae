"""The clients of Vertex AI."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from nighttrain import cloud

ENDPOINT = "NIGHTTRAIN_VERTEX_ENDPOINT"
"""This variable overrides the regional endpoint, such as with a private one. Plain http gets no credentials."""

TIMEOUT_SECONDS = 60


def client(service: str, region: str, access: cloud.Access) -> Any:
    return _client(service, _endpoint(region), access, os.getpid())


def operation(name: str, region: str, access: cloud.Access) -> dict[str, Any]:
    """Return a long-running operation as JSON. The generated client asks under /ui, and cannot parse that reply."""
    from google.api_core.exceptions import from_http_response
    from google.auth.transport.requests import AuthorizedSession

    endpoint = _endpoint(region)
    address = endpoint if "://" in endpoint else f"https://{endpoint}"

    def get() -> dict[str, Any]:
        with AuthorizedSession(_credentials(endpoint, access)) as session:
            reply = session.get(f"{address}/v1/{name}", timeout=TIMEOUT_SECONDS)
        if not reply.ok:
            raise from_http_response(reply)
        return reply.json()

    return repeatable()["retry"](get)()


def repeatable() -> dict[str, Any]:
    """Return the retry and timeout options for an idempotent call. The generated clients have neither by default."""
    from google.api_core import exceptions, retry
    from requests import ConnectionError, Timeout

    is_transient = retry.if_exception_type(exceptions.TooManyRequests, exceptions.ServerError, ConnectionError, Timeout)
    return {"retry": retry.Retry(is_transient, initial=0.5, maximum=10, timeout=120), "timeout": TIMEOUT_SECONDS}


@contextmanager
def asking(action: str) -> Iterator[None]:
    with cloud.explained(action, "roles/aiplatform.user"):
        yield


@lru_cache(maxsize=16)
def _client(service: str, endpoint: str, access: cloud.Access, process: int) -> Any:
    """Create a client that uses REST, because gRPC does not survive Airflow's forks."""
    from google.cloud import aiplatform_v1

    client_class, credentials = getattr(aiplatform_v1, f"{service}ServiceClient"), _credentials(endpoint, access)
    return client_class(credentials=credentials, transport="rest", client_options={"api_endpoint": endpoint})


def _endpoint(region: str) -> str:
    return os.environ.get(ENDPOINT) or f"{region}-aiplatform.googleapis.com"


def _credentials(endpoint: str, access: cloud.Access) -> Any:
    from google.auth.credentials import AnonymousCredentials

    return AnonymousCredentials() if endpoint.startswith("http://") else access.credentials()
