"""The clients of Vertex AI."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from nighttrain import cloud

ENDPOINT = "NIGHTTRAIN_VERTEX_ENDPOINT"
"""Another address than the region's own, such as a private one. Over plain http, no credentials are sent."""

TIMEOUT_SECONDS = 60


def client(service: str, region: str, access: cloud.Access) -> Any:
    endpoint = os.environ.get(ENDPOINT) or f"{region}-aiplatform.googleapis.com"
    return _client(service, endpoint, access, os.getpid())


def repeatable() -> dict[str, Any]:
    """The options of a call that may be made twice. The generated clients have no retry and no timeout by default."""
    from google.api_core import exceptions, retry
    from requests import ConnectionError, Timeout

    passing = retry.if_exception_type(exceptions.TooManyRequests, exceptions.ServerError, ConnectionError, Timeout)
    return {"retry": retry.Retry(passing, initial=0.5, maximum=10, timeout=120), "timeout": TIMEOUT_SECONDS}


@contextmanager
def asking(doing: str) -> Iterator[None]:
    with cloud.explained(doing, "roles/aiplatform.user"):
        yield


@lru_cache(maxsize=16)
def _client(service: str, endpoint: str, access: cloud.Access, process: int) -> Any:
    """Over REST, since gRPC does not survive the forks that Airflow makes."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import aiplatform_v1

    credentials = AnonymousCredentials() if endpoint.startswith("http://") else access.credentials()
    kind = getattr(aiplatform_v1, f"{service}ServiceClient")
    return kind(credentials=credentials, transport="rest", client_options={"api_endpoint": endpoint})
