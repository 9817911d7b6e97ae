"""Someone who does all that a page says, from top to bottom, in a shell."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.manual import FENCED, commands, read, shows
from tests.programs import free_port


class Reader(ExitStack):
    """Each `sh` block is run, each `yaml` one saved under the name in its first line, and each `text` one must have
    been printed by the block before it. `nighttrain up` gets a free port, and runs until `stop_airflow`.
    """

    def __init__(self, folder, **variables):
        super().__init__()
        self.port, self.variables = free_port(), os.environ | variables | {"PWD": str(folder)}
        self.said, self.up, self.login = {}, None, None

    @property
    def folder(self):
        return Path(self.variables["PWD"])

    def follow(self, page, start="", end=None):
        """`start` and `end` are headings between which to read."""
        printed, content = "", read(page)
        for language, block in FENCED.findall(content[content.index(start) : end and content.index(end)]):
            if language == "sh":
                printed = "".join(self._type(line) for line in commands(block))
            elif language == "yaml":
                (self.folder / re.match(r"# (\S+)\n", block)[1]).write_text(block)
            else:
                assert language == "text", f"Nothing would run this block of {page}:\n{block}"
                assert shows(block, printed), printed

    def _type(self, line):
        if line.startswith("nighttrain up"):
            return self._start_airflow(line.partition("#")[0])
        # The next command gets this one's folder, variables and functions through the environment.
        kept = self.folder / ".variables"
        script = f"set -a -o pipefail\n{line.replace(':8080', f':{self.port}')}\n[ $? = 0 ] && env -0 > '{kept}'"
        shell = self._shell(script, stderr=subprocess.STDOUT)
        self.said[line] = printed = shell.communicate(timeout=1200)[0]
        assert shell.returncode == 0, f"{line}\n{printed}"
        self.variables = dict(pair.split("=", 1) for pair in kept.read_text().split("\0")[:-1])
        return printed

    def _start_airflow(self, line):
        self.up = self._shell(f"exec {line} --port {self.port}")
        self.login = [self.up.stdout.readline().split()[-1] for _ in ("address", "user", "password")]
        return ""

    def _shell(self, script, **options):
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=self.folder,
            env=self.variables,
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
            **options,
        )
        self.enter_context(shell)
        self.callback(_end, shell)
        return shell

    def stop_airflow(self):
        """Returns its exit status, and those of its processes that are left."""
        started = psutil.Process(self.up.pid).children(recursive=True)
        assert len(started) >= 4
        self.up.terminate()
        return self.up.wait(), [p for p in started if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def _end(shell):
    if shell.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)
