"""What a web app has: LiteRT.js, the TypeScript compiler and a page that imports a generated client."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.programs import program
from tests.project import ROOT

NODE_MODULES = ROOT / "tests/clients/node_modules"
# LiteRT.js's own declarations name WebGPU's types, which this version of TypeScript lacks. So they are not checked.
STRICT = "--strict --noUncheckedIndexedAccess --noUnusedLocals --noUnusedParameters --erasableSyntaxOnly --skipLibCheck"
IMPORTS = {f"@litertjs/{name}": f"./node_modules/@litertjs/{name}/dist/index.js" for name in ("core", "wasm-utils")}
START = """async () => {
  window.litert = await import("@litertjs/core");
  await litert.loadLiteRt("node_modules/@litertjs/core/wasm/");
  window.client = await import("./client.js");
}"""


def install_packages(folder):
    program("npm")
    if not NODE_MODULES.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("make test-slow installs LiteRT.js")
    folder.mkdir(exist_ok=True)
    (folder / "node_modules").symlink_to(NODE_MODULES)


def build_app(folder, release_folder, **sources):
    """Compile a release's client, and any other sources, into a folder with a page that can import them."""
    install_packages(folder)
    [client] = (release_folder / "clients").glob("*.ts")
    shutil.copyfile(client, folder / "client.ts")
    for name, source in sources.items():
        (folder / f"{name}.ts").write_text(source)
    (folder / "index.html").write_text(f'<script type="importmap">{json.dumps({"imports": IMPORTS})}</script>')
    options = f"{STRICT} --target es2022 --module es2022 --moduleResolution bundler --lib es2022,dom".split()
    command = [program("node"), NODE_MODULES / "typescript/bin/tsc", *options, *folder.glob("*.ts")]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stdout


def open_app(page, url):
    """Load the page, which then has the globals `litert` and `client`."""
    page.goto(url)
    page.evaluate(START)


def shoot(page, name):
    if folder := os.environ.get("NIGHTTRAIN_SCREENSHOTS"):
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder) / f"try-{name}-{scheme}.png")
