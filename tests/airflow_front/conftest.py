import pytest

from nighttrain.cli.embedded import EmbeddedAirflow
from tests.project import ROOT, Project, customers

PIPELINES = {
    "churn": {},
    "raises": {"model": {"function": "broken_model:build"}},
    "refusing": {},
    "nightly": {"schedule": "0 2 * * *", "timezone": "Asia/Seoul", "data": {"source": "nowhere/{date}.csv"}},
}


class Scheduler:
    """The real Airflow that all tests share, through its REST API."""

    def __init__(self, airflow, folder):
        self.airflow, self.folder, self.api = airflow, folder, airflow.api

    def run(self, dag, conf=None, logical_date=None):
        self.api("PATCH", f"dags/{dag}", {"is_paused": False})
        started = self.api("POST", f"dags/{dag}/dagRuns", {"logical_date": logical_date, "conf": conf or {}})
        return self.finished(dag, started["dag_run_id"])

    def finished(self, dag, run_id):
        path = f"dags/{dag}/dagRuns/{run_id}"
        self.airflow.wait(lambda: self.api("GET", path)["state"] in ("success", "failed"), 600)
        return DagRun(self.api, path)


class DagRun:
    def __init__(self, api, path):
        self._api, self._path = api, path
        self.state = api("GET", path)["state"]
        self.tasks = {task["task_id"]: task for task in api("GET", f"{path}/taskInstances")["task_instances"]}
        self.states = {name: task["state"] for name, task in self.tasks.items()}
        self.result = api("GET", f"{path}/taskInstances/report/xcomEntries/return_value")["value"]

    def log(self, task):
        lines = self._api("GET", f"{self._path}/taskInstances/{task}/logs/{self.tasks[task]['try_number']}")["content"]
        return "\n".join(line["event"] for line in lines)


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pipelines"))
    project.write("data.csv", customers())
    project.write("broken_model.py", "def build(inputs, spec):\n    raise RuntimeError('no such layer')\n")
    project.write("misspelt.yaml", "name: misspelt\ntask: regression\ndata: {sauce: data.csv}\n")
    for name, sections in PIPELINES.items():
        project.write_spec(**{"name": name, "schedule": None} | sections).rename(project.folder / f"{name}.yaml")
    dags = project.folder / "store" / ".airflow" / "dags"
    dags.mkdir(parents=True)
    (dags / "hand_wired.py").write_text(
        (ROOT / "dags/hand_wired.py")
        .read_text()
        .replace("Path(__file__)", f"Path({str(ROOT / 'dags/hand_wired.py')!r})")
    )
    with EmbeddedAirflow(str(project.folder / "store"), project.folder) as airflow:
        airflow.wait(lambda: airflow.api("GET", "dags")["total_entries"] == len(PIPELINES) + 1, 300)
        yield Scheduler(airflow, project.folder)
