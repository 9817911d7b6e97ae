"""What can be checked before any work is done."""

import logging
from datetime import date

from nighttrain.data.ingestion import Ingestion
from nighttrain.data.plan import Plan
from nighttrain.releases.history import History
from nighttrain.spec import Spec
from nighttrain.spec.dates import window
from nighttrain.stages.ingest import expectations
from nighttrain.store import Store
from nighttrain.training.user_code import source_files
from nighttrain.validation.schema_file import load_reviewed

log = logging.getLogger(__name__)


def check_files(spec: Spec) -> None:
    """The schema and the code that the spec names."""
    load_reviewed(spec)
    source_files(spec)


def check_data(spec: Spec, store: Store, day: date) -> Plan:
    """Look at the data as ingest would, and store nothing."""
    plan, _ = Ingestion(spec, window(spec, day), expectations(spec, History.read(store).baseline(day)), None).plan()
    for warning in plan.warnings:
        log.warning("%s", warning)
    return plan
