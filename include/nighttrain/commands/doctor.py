"""Finding what is wrong with an installation, before its first night does."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement

from nighttrain.errors import NighttrainError, SpecError
from nighttrain.ingest.sources.discovery import has_files
from nighttrain.ingest.sources.patterns import as_glob
from nighttrain.models.backbones.catalogue import DEFAULT_BACKBONE
from nighttrain.models.backbones.pretrained import backbone_file, download_resnet
from nighttrain.pipeline import store_of
from nighttrain.pipeline.preflight import check_cloud, check_setup, check_shared_store, outputs_of, probe
from nighttrain.spec import Spec
from nighttrain.store import airflow_home, in_bucket, open_folder, store_location
from nighttrain.user_code import all_functions, load, running_user_code
from nighttrain.version import __version__
from nighttrain.worker import LITERT, TENSORFLOW

Health = Literal["ok", "skipped", "warning", "problem"]

_AIRFLOW_SECONDS = 120


@dataclass(frozen=True)
class Diagnosis:
    check: str
    status: Health
    message: str


class _NotApplicable(NighttrainError):
    """A check cannot be made here."""


def diagnose(specs: Sequence[Spec], store: str | None, cloud: bool) -> Iterator[Diagnosis]:
    """Make each check in turn. One that fails does not hide the others."""
    location = store_location(store, airflow_home() if _has_airflow() else None)
    waits = any(spec.airflow.deferrable and (spec.train.vertex or spec.data.wait_hours) for spec in specs)
    backbones = {spec.model.backbone: spec for spec in specs if spec.model.backbone and spec.model.pretrained}
    yield _run_check("versions", _versions)
    yield _run_check("runtimes", _runtimes)
    yield _run_check("store", partial(_store, location, specs, cloud))
    yield _run_check("plugin", _plugin)
    yield _run_check("triggerer", _triggerer, "problem" if waits else "warning")
    if not backbones:
        yield _run_check("backbone", _default_backbone, "warning")
    for backbone, spec in backbones.items():
        yield _run_check("backbone", partial(_backbone, spec, backbone))
    for spec in specs:
        yield _run_check(f"spec {spec.name}", partial(_spec, spec, location, cloud))
        yield _run_check(f"data {spec.name}", partial(_data, spec, location, cloud))
        if cloud and spec.cloud.gcp_conn_id:
            yield Diagnosis(
                f"credentials {spec.name}",
                "warning",
                f"Tasks use the connection {spec.cloud.gcp_conn_id}, and these checks used the default credentials. To "
                "check the connection's account, set GOOGLE_APPLICATION_CREDENTIALS to its key file.",
            )


def _run_check(name: str, check: Callable[[], str], severity: Health = "problem") -> Diagnosis:
    try:
        return Diagnosis(name, "ok", check())
    except _NotApplicable as reason:
        return Diagnosis(name, "skipped", str(reason))
    except (NighttrainError, OSError) as error:
        return Diagnosis(name, severity, str(error))


def _versions() -> str:
    try:
        required = [Requirement(line) for line in metadata.requires("nighttrain") or ()]
    except metadata.PackageNotFoundError:
        raise _NotApplicable("Nighttrain was copied and not installed, so `pip check` must judge that.") from None
    wrong = []
    for requirement in required:
        installed = next((each.version for each in metadata.distributions(name=requirement.name)), None)
        if installed is None and not requirement.marker:
            wrong.append(f"{requirement.name} is missing")
        elif installed and not requirement.specifier.contains(installed, prereleases=True):
            wrong.append(f"{requirement.name} is {installed}, and must be {requirement.specifier}")
    if wrong:
        raise SpecError(f"{'; '.join(dict.fromkeys(wrong))}. Install Nighttrain again, with its requirements.txt.")
    return f"Nighttrain {__version__} on Python {sys.version.split()[0]} has the libraries that it needs."


def _runtimes() -> str:
    version, gpus, content = TENSORFLOW.call(_convert_a_sum)
    LITERT.call(_run_a_file, content)
    return f"TensorFlow {version} converts a model, and LiteRT runs it. GPUs: {gpus}."


def _convert_a_sum() -> tuple[str, int, bytes]:
    import tensorflow as tf

    function = tf.function(lambda values: values + 1, input_signature=[tf.TensorSpec([1])], autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()], function)
    return tf.__version__, len(tf.config.list_physical_devices("GPU")), converter.convert()


def _run_a_file(content: bytes) -> None:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    interpreter.invoke()


def _store(location: str, specs: Sequence[Spec], cloud: bool) -> str:
    if not in_bucket(location):
        check_shared_store(open_folder(location))
        _probe_disk("The store", location)
    elif not cloud:
        raise _NotApplicable(f"{location} is a bucket. Add --cloud to try it.")
    else:
        probe(store_of(specs[0], location) if specs else open_folder(location))
    return f"{location} can be written, read, listed and deleted from."


def _probe_disk(what: str, path: str) -> None:
    """Try the nearest folder that exists, so that nothing is left behind."""
    nearest = next(folder for folder in (Path(path), *Path(path).parents) if folder.is_dir())
    try:
        with tempfile.TemporaryDirectory(dir=nearest) as folder:
            probe(open_folder(folder))
    except OSError as error:
        raise SpecError(
            f"{what} is {path}, and {nearest} cannot be written to ({error.strerror}). Choose another place."
        ) from None


def _plugin() -> str:
    listed = _airflow("plugins", "--output", "json")
    if listed.returncode:
        raise SpecError(f"Airflow could not list its plugins. `airflow plugins` said: {_last_line(listed)}")
    lines = [line for line in listed.stdout.splitlines() if line.startswith("[{")]
    if "nighttrain" not in (plugin["name"] for line in lines for plugin in json.loads(line)):
        raise SpecError(
            "Airflow has not loaded the plugin. Install Nighttrain where Airflow is, or copy all of plugins/ and "
            f"include/ into AIRFLOW_HOME. `airflow plugins` said: {_last_line(listed)}"
        )
    return "Airflow loads Nighttrain's plugin."


def _triggerer() -> str:
    checked = _airflow("jobs", "check", "--job-type", "TriggererJob", "--allow-multiple", "--limit", "100")
    if checked.returncode:
        raise SpecError(
            "No running triggerer was found, and data.wait_hours and train.vertex wait in one. Start `airflow "
            f"triggerer`, or set airflow.deferrable: false. `airflow jobs check` said: {_last_line(checked)}"
        )
    return "A triggerer is running."


def _has_airflow() -> bool:
    is_set_up = (airflow_home() / "airflow.cfg").exists() or any(name.startswith("AIRFLOW__") for name in os.environ)
    return is_set_up and bool(getattr(find_spec("airflow"), "origin", None))


def _airflow(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Run Airflow's command, unless that would only create a new and empty Airflow in the home folder."""
    if not _has_airflow():
        raise _NotApplicable("No Airflow is set up here. Run this on one of its machines, or use `nighttrain up`.")
    if os.environ.get("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "").startswith("airflow-db-not-allowed"):
        raise _NotApplicable(
            "A task may not ask Airflow's database. In the web UI, Admin > Plugins lists the plugins, and the home "
            "page shows the triggerer's health."
        )
    command = [sys.executable, "-P", "-m", "airflow", *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=_AIRFLOW_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise SpecError(
            f"`airflow {arguments[0]}` gave no answer in {_AIRFLOW_SECONDS} s. Check its database."
        ) from None


def _last_line(ended: subprocess.CompletedProcess[str]) -> str:
    return (ended.stderr.strip() or ended.stdout.strip()).rpartition("\n")[2][:300]


def _default_backbone() -> str:
    try:
        return f"The default for photos is in {download_resnet(DEFAULT_BACKBONE)}."
    except NighttrainError as error:
        raise SpecError(f"Only photos and detection need this. {error}") from None


def _backbone(spec: Spec, backbone: str) -> str:
    path = backbone_file(spec, backbone)
    if path is None:
        raise _NotApplicable(f"Keras downloads {backbone} when it first trains.")
    return f"{backbone} is in {path}."


def _spec(spec: Spec, location: str, cloud: bool) -> str:
    store = store_of(spec, location)
    check_setup(spec, store)
    for key, path in outputs_of(spec).items():
        if not in_bucket(path):
            _probe_disk(key, path)
    if functions := all_functions(spec):
        TENSORFLOW.call(_import_functions, spec.file, functions)
    return " ".join([f"{spec.file.name} suits this store.", *(check_cloud(spec, store) if cloud else ())])


def _import_functions(spec_file: Path, functions: Mapping[str, str]) -> None:
    with running_user_code(spec_file, functions):
        for name in functions.values():
            load(name)


def _data(spec: Spec, location: str, cloud: bool) -> str:
    """Look for the spec's files, on any day. `nighttrain check` reads them."""
    if spec.data.function:
        raise _NotApplicable("The rows come from a function. `nighttrain check` calls it.")
    paths = [spec.data.source, spec.data.test_source, spec.score.source if spec.score else None]
    patterns = [spec.locate(path) for path in paths if path]
    if not cloud and any(map(in_bucket, patterns)):
        raise _NotApplicable("The data is in a bucket. Add --cloud to look for it.")
    for pattern in patterns:
        if not has_files(as_glob(pattern), store_of(spec, location).access):
            raise SpecError(f"No file matches {pattern}. Correct that path in {spec.file.name}, or add the data.")
    return f"Files match {', '.join(patterns)}."
