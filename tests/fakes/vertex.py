"""Vertex AI's custom jobs and Model Registry over REST. A job's command is really run, once for each replica."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from tests.fakes.server import Refusal, Server, page
from tests.programs import free_port

_PLACE = r"projects/[^/]+/locations/[^/]+"
_LIVE = ("UNSPECIFIED", "QUEUED", "PENDING", "RUNNING", "UPDATING", "CANCELLING", "PAUSED")


class Job:
    def __init__(self, name, body, folder, listed_from):
        self.name, self.body, self.folder, self.listed_from = name, body, folder, listed_from
        self.created, self.state, self.error, self.processes = datetime.now(UTC), "QUEUED", None, []

    @property
    def live(self):
        return self.state in _LIVE

    def start(self):
        """Each replica has a new disk, and nothing of the test's but the addresses of the fakes."""
        self.state = "RUNNING"
        pools = self.body["jobSpec"]["workerPoolSpecs"]
        cluster = {
            kind: [f"127.0.0.1:{free_port()}" for _ in range(int(pool["replicaCount"]))]
            for kind, pool in zip(("chief", "worker"), pools, strict=False)
        }
        self.processes = []
        for kind, pool in zip(cluster, pools, strict=True):
            for index in range(len(cluster[kind])):
                (disk := self.folder / f"{kind}-{index}-{time.time_ns()}").mkdir(parents=True)
                environment = os.environ | {
                    "PATH": str(Path(sys.executable).parent),
                    "XDG_CACHE_HOME": str(disk),
                    "TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}}),
                }
                command = [*pool["containerSpec"]["command"], *pool["containerSpec"]["args"]]
                with (self.folder / f"{kind}-{index}.log").open("ab") as log:
                    self.processes.append(subprocess.Popen(command, cwd=disk, env=environment, stdout=log, stderr=log))

    def log(self, replica="chief-0"):
        return (self.folder / f"{replica}.log").read_text()

    def preempt(self):
        """SIGTERM, time to act on it, and then new machines."""
        self.state = "PENDING"
        self._stop(signal.SIGTERM)
        self.start()

    def end(self, state, error=None):
        self.state, self.error = state, error
        self._stop(signal.SIGKILL)

    def refresh(self):
        statuses = [process.poll() for process in self.processes]
        if self.state == "CANCELLING":
            self.end("CANCELLED")
        elif self.state == "RUNNING" and any(statuses):
            self.end("FAILED", f"A replica exited with a non-zero status of {next(filter(None, statuses))}.")
        elif self.state == "RUNNING" and statuses[:1] == [0]:
            self.end("SUCCEEDED")

    def resource(self):
        self.refresh()
        about = {"name": self.name, "state": f"JOB_STATE_{self.state}", "createTime": f"{self.created:%FT%T.%fZ}"}
        return self.body | about | ({"error": {"code": 3, "message": self.error}} if self.error else {})

    def _stop(self, number):
        for process in self.processes:
            process.send_signal(number)
        for process in self.processes:
            process.wait(120)


class FakeVertex(Server):
    routes = (
        ("POST", rf"/v1/({_PLACE})/customJobs", "create_job"),
        ("GET", rf"/v1/({_PLACE})/customJobs", "list_jobs"),
        ("GET", rf"/v1/({_PLACE}/customJobs/\d+)", "get_job"),
        ("POST", rf"/v1/({_PLACE}/customJobs/\d+):cancel", "cancel_job"),
        ("POST", rf"/v1/({_PLACE})/models:upload", "upload_model"),
        ("GET", rf"/v1/({_PLACE}/models/[^/]+):listVersions", "list_versions"),
        ("POST", rf"/v1/({_PLACE}/models/[^/]+)(?:@|%40)(\d+):mergeVersionAliases", "merge_aliases"),
        ("DELETE", rf"/v1/({_PLACE}/models/[^/]+)(?:@|%40)(\d+):deleteVersion", "delete_version"),
        ("DELETE", rf"/v1/({_PLACE}/models/[^/]+)", "delete_model"),
        ("GET", rf"/(v1|ui)/({_PLACE}/.*operations/\d+)", "get_operation"),
    )

    def __init__(self, folder):
        super().__init__()
        self.folder, self._numbers = folder, count(1000)
        self.jobs, self.models, self._operations = [], {}, {}
        self.reset()

    def reset(self):
        for job in self.jobs:
            job.end("CANCELLED")
        self.jobs, self.models, self.faults, self.requests = [], {}, [], []
        self.on_create = Job.start
        """What becomes of a new job."""
        self.listing_delay = 0

    def close(self):
        self.reset()
        super().close()

    def hold(self):
        """New jobs stay queued."""
        self.on_create = lambda job: None

    @property
    def live(self):
        with self.lock:
            for job in self.jobs:
                job.refresh()
            return [job for job in self.jobs if job.live]

    def create_job(self, request, parent):
        from google.cloud.aiplatform_v1 import CustomJob

        asked = CustomJob.from_json(request.body)
        pools = asked.job_spec.worker_pool_specs
        _require(0 < len(asked.display_name) <= 128, "display_name must have 1 to 128 characters")
        _require(pools and pools[0].replica_count == 1, "The first worker pool must have exactly one replica")
        _require(all(p.container_spec.image_uri and p.machine_spec.machine_type for p in pools), "Incomplete pool")
        _require(asked.job_spec.service_account or not asked.job_spec.tensorboard, "Tensorboard needs an account")
        _require(asked.job_spec.base_output_directory.output_uri_prefix.startswith("gs://"), "Output is not in GCS")
        for pool in pools:
            has_only_hyperdisks = pool.machine_spec.machine_type.startswith(("a3-ultra", "a4", "c4", "g4", "n4"))
            _require(not (has_only_hyperdisks and "pd-" in pool.disk_spec.boot_disk_type), "The disk is not supported")
        _check_labels(asked.labels)
        number = next(self._numbers)
        body = json.loads(CustomJob.to_json(asked, use_integers_for_enums=False))
        job = Job(f"{parent}/customJobs/{number}", body, self.folder / str(number), time.time() + self.listing_delay)
        self.jobs.append(job)
        self.on_create(job)
        return job.resource()

    def list_jobs(self, request, parent):
        wanted = dict(re.findall(r'labels\.([\w-]+)="?([\w-]*)', request.query.get("filter", "")))
        visible = [job for job in self.jobs if job.name.startswith(parent) and time.time() >= job.listed_from]
        shown, more = page([job for job in visible if wanted.items() <= job.body["labels"].items()], request, 1)
        return {"customJobs": [job.resource() for job in shown], **more}

    def get_job(self, request, name):
        return self._job(name).resource()

    def cancel_job(self, request, name):
        job = self._job(name)
        job.refresh()
        _require(job.live, "The job has already ended")
        job.state = "CANCELLING"
        return {}

    def upload_model(self, request, parent):
        asked, model = request.json, request.json["model"]
        _require(bool(model.get("artifactUri")) == bool(model.get("containerSpec")), "Files need a container")
        _check_labels(model.get("labels", {}))
        name = asked.get("parentModel") or f"{parent}/models/{asked.get('modelId') or next(self._numbers)}"
        if ("parentModel" in asked) != (name in self.models):
            raise Refusal(404 if "parentModel" in asked else 409, f"The model {name} must exist to get a version")
        versions = self.models.setdefault(name, [])
        aliases = [*model.get("versionAliases", []), *([] if versions else ["default"])]
        number = str(1 + max((int(version["versionId"]) for version in versions), default=0))
        versions.append(model | {"name": f"{name}@{number}", "versionId": number, "versionAliases": []})
        self._alias(name, number, aliases)
        return self._operation(name)

    def list_versions(self, request, name):
        if name not in self.models:
            raise Refusal(404, f"The model {name} does not exist")
        shown, more = page(self.models[name], request, 1)
        return {"models": shown, **more}

    def merge_aliases(self, request, name, number):
        return self._alias(name, number, request.json["versionAliases"])

    def delete_version(self, request, name, number):
        _require("default" not in self._version(name, number)["versionAliases"], "The default cannot be deleted")
        self.models[name].remove(self._version(name, number))
        return self._operation(name)

    def delete_model(self, request, name):
        del self.models[name]
        return self._operation(name)

    def get_operation(self, request, version, name):
        """The reply's metadata is of the API version in the path."""
        self._operations[name] += 1
        kind = f"type.googleapis.com/google.cloud.aiplatform.{version}.UploadModelOperationMetadata"
        return {"name": name, "metadata": {"@type": kind}} | ({"done": True} if self._operations[name] > 1 else {})

    def _operation(self, parent):
        self._operations[name := f"{parent}/operations/{next(self._numbers)}"] = 0
        return {"name": name}

    def _alias(self, name, number, aliases):
        _require(all(re.fullmatch(r"[a-z][a-zA-Z0-9-]{0,126}[a-z0-9]", a) for a in aliases), "An alias is invalid")
        for version in self.models[name]:
            version["versionAliases"] = [alias for alias in version["versionAliases"] if alias not in aliases]
        self._version(name, number)["versionAliases"] += aliases
        return self._version(name, number)

    def _version(self, name, number):
        return next(version for version in self.models[name] if version["versionId"] == number)

    def _job(self, name):
        for job in self.jobs:
            if job.name == name:
                return job
        raise Refusal(404, f"The job {name} does not exist")


def _require(holds, message):
    if not holds:
        raise Refusal(400, message)


def _check_labels(labels):
    _require(
        all(re.fullmatch(r"[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}", f"{k}={v}") for k, v in labels.items()), "Labels"
    )
