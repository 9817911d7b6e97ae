"""The time to parse dags/, beyond importing Airflow."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import scratch, show

SCRIPT = """
import sys, time
started = time.perf_counter()
import airflow.sdk
from airflow.dag_processing.dagbag import DagBag
imported = time.perf_counter()
bag = DagBag(sys.argv[1])
assert bag.dags and not bag.import_errors
print(imported - started, time.perf_counter() - imported)
"""

if __name__ == "__main__":
    with scratch() as home:
        command = [sys.executable, "-c", SCRIPT, Path(__file__).parents[1] / "dags"]
        outputs = [subprocess.check_output(command, env=os.environ | {"AIRFLOW_HOME": str(home)}) for _ in range(5)]
    times = [map(float, output.splitlines()[-1].split()) for output in outputs]
    show(["seconds to import Airflow", "seconds to parse dags/"], [map(statistics.median, zip(*times, strict=True))])
