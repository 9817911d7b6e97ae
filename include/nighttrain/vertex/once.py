"""Creating a resource exactly once through an API call that is not idempotent.

    <key>/claim-0001   the time at which a process was about to make the call
    <key>/void-0001    the call was refused, so it created nothing
    <key>/made         the name of the resource that was created

Only the process that stores the next claim may make the call. If the outcome of a claim is unknown, the resource is
searched for until SETTLE_SECONDS have passed, because a listing may not show it at once.
"""

import logging
import time
from collections.abc import Callable

from nighttrain.store import Store

log = logging.getLogger(__name__)

SETTLE_SECONDS = 90.0
_MAX_CALLS = 4


def created_name(store: Store, key: str) -> str | None:
    name = store.read(f"{key}/made")
    return name.decode() if name else None


def create_once(store: Store, key: str, find: Callable[[], str | None], create: Callable[[], str]) -> str:
    """Return the resource's name, calling `create` only if no process has created the resource yet."""
    from google.api_core.exceptions import ClientError, GoogleAPIError, TooManyRequests
    from requests import RequestException

    calls = 0
    while not (name := created_name(store, key)):
        claims = _count_claims(store, key)
        if claims and (found := find()):
            store.create(f"{key}/made", found.encode())
        elif _is_outcome_unknown(store, key, claims):
            time.sleep(1)
        elif store.create(f"{key}/claim-{claims + 1:04d}", str(time.time()).encode()):
            calls += 1
            try:
                store.create(f"{key}/made", create().encode())
            except (GoogleAPIError, RequestException) as error:
                refused = isinstance(error, ClientError) and error.code != 499
                if refused:
                    store.create(f"{key}/void-{claims + 1:04d}", b"")
                if calls == _MAX_CALLS or (refused and not isinstance(error, TooManyRequests)):
                    raise
                what = "was refused" if refused else "got no clear answer, so Nighttrain checks whether it took effect"
                log.info("The request %s (%s).", what, type(error).__name__)
                time.sleep(2.0**calls if refused else 0)
    return name


def find_created(store: Store, key: str, find: Callable[[], str | None]) -> str | None:
    """Return the resource's name, or None if it was never created.

    This waits out a recent claim, and creates nothing.
    """
    claims = _count_claims(store, key)
    while True:
        name = created_name(store, key) or (find() if claims else None)
        if name or not _is_outcome_unknown(store, key, claims):
            return name
        time.sleep(1)


def _count_claims(store: Store, key: str) -> int:
    return sum(child.startswith("claim-") for child in store.children(key))


def _is_outcome_unknown(store: Store, key: str, claim: int) -> bool:
    moment = store.read(f"{key}/claim-{claim:04d}") if claim else None
    recent = bool(moment) and time.time() - float(moment or 0) < SETTLE_SECONDS
    return recent and store.read(f"{key}/void-{claim:04d}") is None
