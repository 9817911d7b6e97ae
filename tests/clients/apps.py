"""What an app has: a release's generated Python client, and a web server with the published site."""

import importlib.util
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


def python_client(release):
    [path] = (release.folder / "clients").glob("*.py")
    spec = importlib.util.spec_from_file_location(f"client_{abs(hash(path))}", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # Importing it would write bytecode into the release.
    return module


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def served(folder):
    """The URL at which a plain web server serves the folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
