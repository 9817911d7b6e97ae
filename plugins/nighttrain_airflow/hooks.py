"""Google Cloud credentials from an Airflow connection."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from nighttrain import cloud
from nighttrain.errors import SpecError


class GoogleCloudHook(BaseHook):
    """Reads the fields that the Google provider's connections have, without needing that provider.

    :param gcp_conn_id: A connection with `keyfile_dict` or `key_path` among its extras. Without either, or without a
        connection, the application default credentials are used.
    :param impersonation_chain: The service account to act as, or a chain of them. Default: the connection's.
    """

    def __init__(self, gcp_conn_id: str | None = None, impersonation_chain: str | Sequence[str] | None = None) -> None:
        super().__init__()
        self.gcp_conn_id = gcp_conn_id
        self.impersonation_chain = impersonation_chain

    def get_conn(self) -> cloud.Access:
        try:
            return self._access(self.get_connection(self.gcp_conn_id).extra_dejson if self.gcp_conn_id else {})
        except AirflowNotFoundException:
            raise SpecError(f"Airflow has no connection {self.gcp_conn_id}. Add it, or correct gcp_conn_id.") from None

    async def aget_conn(self) -> cloud.Access:
        if not self.gcp_conn_id:
            return self._access({})
        connection = await self.aget_connection(self.gcp_conn_id)
        return self._access(json.loads(connection.extra or "{}"))

    def _access(self, extra: dict[str, Any]) -> cloud.Access:
        fields = {name.removeprefix("extra__google_cloud_platform__"): value for name, value in extra.items() if value}
        if unsupported := sorted(fields.keys() & {"key_secret_name", "credential_config_file", "idp_issuer_url"}):
            raise SpecError(
                f"The connection {self.gcp_conn_id} has {unsupported[0]}, which Nighttrain does not read. Give it "
                "keyfile_dict or key_path, or neither to use the application default credentials."
            )
        try:
            key = Path(fields["key_path"]).read_text() if "key_path" in fields else fields.get("keyfile_dict")
        except OSError as error:
            raise SpecError(f"The key_path of {self.gcp_conn_id} cannot be read here ({error}).") from None
        chain = self.impersonation_chain or fields.get("impersonation_chain") or ()
        accounts = map(str.strip, chain.split(",") if isinstance(chain, str) else chain)
        return cloud.Access(json.dumps(key) if isinstance(key, dict) else key, tuple(accounts))
