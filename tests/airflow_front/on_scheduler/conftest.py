import pytest

from nighttrain.cli.embedded import EmbeddedAirflow
from tests.airflow_front.deployment import Scheduler
from tests.project import Project

# New files are found at once, and old ones are not parsed again and again.
SETTINGS = {
    "DAG_PROCESSOR__REFRESH_INTERVAL": "1",
    "DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
    "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
}


@pytest.fixture(scope="package")
def scheduler(tmp_path_factory):
    """The real Airflow that these tests share. Each adds the pipelines that it needs."""
    project = Project(tmp_path_factory.mktemp("pipelines"))
    project.write("misspelt.yaml", "name: misspelt\ntask: regression\ndata: {sauce: data.csv}\n")
    project.write("compose.yaml", "name: shop\nservices: {web: {image: shop}}\n")
    project.write_spec(name="in_the_folder", schedule=None)
    with EmbeddedAirflow(project.location, project.folder, settings=SETTINGS, tensorboard=True) as airflow:
        yield Scheduler(airflow, project.folder, airflow.home / "dags")
