"""A running Airflow, through its REST API."""

import httpx

from tests.project import Project, customers, wait_until

ENDED = ("success", "failed")


class Scheduler:
    def __init__(self, airflow, folder, dags):
        self.airflow, self.folder, self.api, self._dags = airflow, folder, airflow.api, dags

    def add(self, name, files=None, store=None, **sections):
        """A pipeline of its own, with the table of customers unless other files are given. Returns its Project."""
        project = Project(self.folder / name, store or str(self.folder / "store"))
        for path, content in ({"data.csv": customers()} if files is None else files).items():
            project.write(path, content)
        project.write_spec(**{"name": name, "schedule": None} | sections)
        code = f"from nighttrain_airflow import build_dag\n\ndag = build_dag({str(project.spec_path)!r})\n"
        in_store = f"for task in dag.tasks:\n    getattr(task, 'partial_kwargs', vars(task))['store'] = {store!r}\n"
        self.add_dag(name, code + (in_store if store else ""))
        return project

    def add_dag(self, name, code):
        (self._dags / f"{name}.py").write_text(code)

        def parsed():
            errors = [e for e in self.api("GET", "importErrors")["import_errors"] if e["filename"] == f"{name}.py"]
            assert not errors, errors[0]["stack_trace"]
            return self.find(f"dags/{name}")

        self.wait(parsed)

    def add_connection(self, name, fields):
        self.api("POST", "connections", fields | {"connection_id": name})

    def find(self, path):
        try:
            return self.api("GET", path)
        except httpx.HTTPStatusError:
            return None

    def wait(self, holds, seconds=600):
        return wait_until(holds, seconds, pause=0.7)

    def restart_triggerer(self):
        old = self.airflow._processes["triggerer"]
        old.terminate()
        self.airflow.wait(lambda: self.airflow._processes["triggerer"] is not old, 120)

    def parse_again(self, dag):
        """Parsing is when Airflow plans the next scheduled run. Returns what it then says of the DAG."""
        before = self.api("GET", f"dags/{dag}")
        self.api("PUT", f"parseDagFile/{before['file_token']}")
        self.wait(lambda: self.api("GET", f"dags/{dag}")["last_parsed_time"] != before["last_parsed_time"])
        return self.api("GET", f"dags/{dag}")

    def unpause(self, dag):
        self.api("PATCH", f"dags/{dag}", {"is_paused": False})

    def start(self, dag, conf=None, logical_date=None):
        self.unpause(dag)
        started = self.api("POST", f"dags/{dag}/dagRuns", {"logical_date": logical_date, "conf": conf or {}})
        return DagRun(self, dag, started["dag_run_id"])

    def run(self, dag, conf=None, logical_date=None):
        return self.start(dag, conf, logical_date).finished()

    def runs(self, dag):
        return [DagRun(self, dag, run["dag_run_id"]) for run in self.api("GET", f"dags/{dag}/dagRuns")["dag_runs"]]


class DagRun:
    def __init__(self, scheduler, dag, run_id):
        self._scheduler, self._api = scheduler, scheduler.api
        self.dag, self.id, self.path = dag, run_id, f"dags/{dag}/dagRuns/{run_id}"

    def finished(self):
        self._scheduler.wait(lambda: self.state in ENDED and self.states["report"] in ENDED)
        return self

    def reaches(self, task, state):
        self._scheduler.wait(lambda: self.states.get(task) == state or self.state in ENDED)
        assert self.states[task] == state, self.result["reasons"]
        return self

    @property
    def about(self):
        return self._api("GET", self.path)

    @property
    def state(self):
        return self.about["state"]

    @property
    def tasks(self):
        return {task["task_id"]: task for task in self._api("GET", f"{self.path}/taskInstances")["task_instances"]}

    @property
    def states(self):
        return {name: task["state"] for name, task in self.tasks.items()}

    @property
    def result(self):
        return self._api("GET", f"{self.path}/taskInstances/report/xcomEntries/return_value")["value"]

    def links(self, task):
        return self._api("GET", f"{self.path}/taskInstances/{task}/links")["extra_links"]

    def log(self, task, attempt=None):
        lines = self._api("GET", f"{self.path}/taskInstances/{task}/logs/{attempt or self.tasks[task]['try_number']}")
        return "\n".join(f"{line['event']} {line.get('error_detail', '')}" for line in lines["content"])

    def answer(self, option):
        self._api("PATCH", f"{self.path}/taskInstances/approve/-1/hitlDetails", {"chosen_options": [option]})

    def clear(self, task):
        which = {"dag_run_id": self.id, "task_ids": [task], "include_downstream": True}
        self._api("POST", f"dags/{self.dag}/clearTaskInstances", which | {"dry_run": False, "only_failed": False})

    def mark_failed(self, task=None):
        """Fail one task, or else the whole run."""
        if task:
            self._api("PATCH", f"{self.path}/taskInstances/{task}", {"new_state": "failed"})
        else:
            self._api("PATCH", self.path, {"state": "failed"})
