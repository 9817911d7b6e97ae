"""The public surface as a list of facts. Adding to the product adds facts, and a break makes one disappear."""

import os
import subprocess
import sys
from pathlib import Path

from tests.upgrade.surface.commands import command_facts, output_facts
from tests.upgrade.surface.python import python_facts
from tests.upgrade.surface.spec import spec_facts


def describe(folder):
    """The folder is for scratch files."""
    facts = [*spec_facts(), *command_facts(), *output_facts(folder), *python_facts(), *_airflow_facts(folder)]
    return sorted(set(facts))


def _airflow_facts(folder):
    """They come from another process, since importing Airflow would change the logging of this one."""
    output = folder / "airflow-facts.txt"
    done = subprocess.run(
        [sys.executable, "-m", "tests.upgrade.surface.airflow_side", output],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"AIRFLOW_HOME": str(folder / "airflow")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return output.read_text().splitlines()
