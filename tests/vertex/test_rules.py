"""Rules of the real services that a forgiving fake would hide."""

import pytest
import yaml

from nighttrain.releases.promotion import promote
from nighttrain.releases.publishing import publish
from nighttrain.spec.sections.cloud import GPUS
from nighttrain.store import open_folder
from nighttrain.vertex import service
from nighttrain.vertex.request import custom_job
from tests.project import VERTEX
from tests.releases.proposals import propose


def push(project, night):
    release = promote(project.store, propose(project.store, f"night{night}", night)).release
    publish(project.spec, project.store, release)
    return release


def test_tensorflow_serving_is_given_its_port_its_routes_and_a_numbered_folder(in_cloud, vertex):
    registry = {"serving_image": "tensorflow/serving:2.20.0"}
    in_cloud.write_spec(train={"vertex": VERTEX}, push={"vertex_registry": registry})

    push(in_cloud, 1)

    ((version,),) = vertex.models.values()
    container = version["containerSpec"]
    assert (container["ports"], container["predictRoute"]) == ([{"containerPort": 8501}], "/v1/models/churn:predict")
    assert container["args"] == ["--model_name=churn", "--model_base_path=$(AIP_STORAGE_URI)"]
    assert open_folder(version["artifactUri"]).children("1") == ["saved_model.pb", "variables"]
    assert {path[:4] for action, path in vertex.requests if action == "get_operation"} == {"/v1/"}


def test_an_interrupted_upload_for_serving_is_finished_under_a_new_number(in_cloud, gcs):
    served = open_folder(gcs.new_bucket())
    in_cloud.write_spec(push={"serving_dir": served.uri()})
    gcs.fail("upload", 403, where='"1/saved_model.pb"')
    with pytest.raises(Exception, match="Could not write"):
        push(in_cloud, 1)

    for _ in range(2):
        publish(in_cloud.spec, in_cloud.store)

    assert ["saved_model.pb" in served.children(number) for number in served.children("")] == [False, True]


def test_a_machine_that_takes_only_hyperdisks_gets_its_job(in_cloud, vertex):
    in_cloud.write_spec(train={"vertex": VERTEX | {"machine_type": "a4-highgpu-8g"}})
    vertex.hold()
    job = custom_job(in_cloud.spec.train.vertex, "churn", "a job", "work", [], in_cloud.location)

    client = service.client("Job", "us-central1", in_cloud.store.access)
    client.create_custom_job(parent="projects/my-project/locations/us-central1", custom_job=job)

    assert len(vertex.jobs) == 1


def test_only_the_gpus_that_the_client_knows_pass_and_old_ones_get_a_warning(in_cloud):
    from google.cloud.aiplatform_v1 import AcceleratorType

    misspelt, old = (
        in_cloud("check", "--set", f"train.vertex.accelerator_type={name}")
        for name in ("NVIDIA_T4", "NVIDIA_TESLA_V100")
    )

    assert set(GPUS) <= set(AcceleratorType.__members__)
    assert (misspelt.status, 'Did you mean "NVIDIA_TESLA_T4"' in " ".join(misspelt.err.split())) == (2, True)
    assert (old.status, "cuDNN" in old.err) == (0, True)


@pytest.mark.slow
def test_a_night_writes_no_object_more_than_once_a_second(in_cloud, gcs, monkeypatch):
    monkeypatch.delenv("NIGHTTRAIN_GCS_WRITE_INTERVAL")
    gcs.seconds_between_writes = 1
    in_cloud.write_spec(train={"epochs": 8})

    assert in_cloud.run()["outcome"] == "pushed"
    assert gcs.hasty_writes == []


def test_kubeflow_components_get_memory_and_only_training_gets_the_gpu(project):
    project.customers()
    output = project.folder / "pipeline.yaml"

    said = project("kubeflow", "--image", "mine", "--output", output, "--memory", 8, "--gpu-type", "nvidia.com/gpu")

    assert said.status == 0, said.err
    executors = yaml.safe_load(output.read_text())["deploymentSpec"]["executors"]
    resources = {name: executor["container"]["resources"] for name, executor in executors.items()}
    assert {each["resourceMemoryLimit"] for each in resources.values()} == {"8G"}
    assert [name for name, each in resources.items() if "accelerator" in each] == ["exec-train"]
