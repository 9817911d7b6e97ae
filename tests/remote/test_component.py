import signal
from types import SimpleNamespace

import pytest

from nighttrain.remote import component
from nighttrain.remote.bundle import Bundle
from nighttrain.stages import validate


def test_a_component_that_failed_does_its_stage_when_kubeflow_retries_it(project, monkeypatch):
    def broken(*_):
        raise OSError("the disk went away")

    def run(stage, after=None):
        output = SimpleNamespace(path=project.folder / stage, metadata={})
        return component.run_component(stage, bundle, project.location, output, after=after).record, output

    # A component has its process to itself, and this one is shared.
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(component, "stop_workers", lambda: None)
    project.customers()
    bundle = Bundle.of(project.spec).packed()
    _, ingested = run("ingest")
    with monkeypatch.context() as outage:
        outage.setattr(validate, "validate", broken)
        with pytest.raises(OSError, match="went away"):
            run("validate", ingested)
    record, validated = run("validate", ingested)
    assert record.stages["validate"].passed
    assert validated.metadata["path"] == (project.store.uri(record.results["validate"].key))
