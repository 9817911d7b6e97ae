"""The credentials for Google Cloud, and readable versions of its errors. The SDKs are imported on first use."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from nighttrain.errors import NighttrainError, SpecError

BUCKET_PATH = re.compile(r"gs://[a-z0-9][a-z0-9._-]+(/(?!\.\.?(/|$))[^/]+)*/?")
_REFUSED_TOKEN = re.compile("invalid_grant|invalid_client|Reauthentication|PERMISSION_DENIED|NOT_FOUND")
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class Unavailable(NighttrainError):
    """Google Cloud did not answer, or had a server error. A retry may succeed."""


@dataclass(frozen=True)
class Access:
    key: str | None = field(default=None, repr=False)
    """A service account's key, as JSON. Without one, the application default credentials are used."""
    impersonation_chain: tuple[str, ...] = ()
    """The service accounts to impersonate, each through the one before it."""

    def credentials(self) -> Any:
        from google import auth
        from google.auth import impersonated_credentials
        from google.oauth2 import service_account

        if self.key is None:
            own = auth.default(_SCOPES)[0]
        else:
            try:
                own = service_account.Credentials.from_service_account_info(json.loads(self.key), scopes=_SCOPES)
            except ValueError:  # The error's text may hold a part of the key.
                raise SpecError("The connection's key is not the JSON key of a service account. Replace it.") from None
        if not self.impersonation_chain:
            return own
        *delegates, target = self.impersonation_chain
        return impersonated_credentials.Credentials(own, target, _SCOPES, delegates=delegates)


DEFAULT_ACCESS = Access()
"""This stands for the application default credentials."""


@contextmanager
def explained(doing: str, role: str) -> Iterator[None]:
    """Turn the SDKs' errors into Nighttrain's.

    `doing` completes the sentence "Could not ...", and `role` is the IAM role that the call needs.
    """
    from google.api_core import exceptions as api
    from google.auth import exceptions as auth
    from requests import RequestException

    try:
        yield
    except auth.DefaultCredentialsError:
        raise SpecError(
            f"Could not {doing}: there are no Google Cloud credentials. Run `gcloud auth application-default login`, "
            "set GOOGLE_APPLICATION_CREDENTIALS or, in Airflow, name a connection in cloud.gcp_conn_id."
        ) from None
    except (api.Unauthorized, api.Forbidden) as error:
        raise SpecError(
            f"Could not {doing}: {_service_message(error)} The account needs the role {role} there."
        ) from None
    except (api.BadRequest, api.NotFound) as error:
        raise SpecError(f"Could not {doing}: {_service_message(error)} Check the names and the settings.") from None
    except (api.GoogleAPIError, auth.GoogleAuthError, RequestException) as error:
        # The library raises one kind of error for a refusal and for an outage of the token service.
        if isinstance(error, auth.RefreshError) and (refusal := _REFUSED_TOKEN.search(str(error))):
            raise SpecError(
                f"Could not {doing}: the credentials were refused ({refusal[0]}). Log in again or replace the key. To "
                "act as another account, they need the role roles/iam.serviceAccountTokenCreator on it."
            ) from None
        raise Unavailable(
            f"Could not {doing}: {_service_message(getattr(error, 'cause', None) or error)} Try again."
        ) from None


def _service_message(error: Exception) -> str:
    """Return the service's own message, without the request's URL if the two can be separated."""
    try:
        return f"{error.response.json()['error']['message'].rstrip('.')} ({error.code:d})."  # type: ignore[attr-defined]
    except (AttributeError, ValueError, KeyError, TypeError):
        return f"{str(error).rstrip('.')}."
