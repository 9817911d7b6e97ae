"""The code that each release carries for apps: a typed `predict`, and an updater that follows the published site."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from nighttrain.releases.clients.kotlin import KOTLIN
from nighttrain.releases.clients.language import Language, type_name
from nighttrain.releases.clients.python import PYTHON
from nighttrain.releases.clients.swift import SWIFT
from nighttrain.releases.clients.tensors import client_inputs, client_outputs
from nighttrain.releases.clients.typescript import TYPESCRIPT
from nighttrain.releases.release import Manifest

LANGUAGES = (KOTLIN, SWIFT, TYPESCRIPT, PYTHON)


def client_files(manifest: Manifest) -> dict[str, str]:
    """Return the path of each client within the release, by its language."""
    return {language.name: f"clients/{language.file_name(manifest.pipeline)}" for language in _languages(manifest)}


def write_clients(manifest: Manifest, folder: Path) -> None:
    files = client_files(manifest)
    for language in _languages(manifest):
        path = folder / files[language.name]
        path.parent.mkdir(exist_ok=True)
        path.write_text(_source(language, manifest), "utf-8")


def _languages(manifest: Manifest) -> list[Language]:
    if manifest.model.adapter:  # Nothing says what an adopted model's tensors mean to an app.
        return []
    return [language for language in LANGUAGES if _can_call(language, manifest)]


def _can_call(language: Language, manifest: Manifest) -> bool:
    if language.needs_portable_file and not manifest.export.portable:
        return False
    inputs = client_inputs(manifest.model.signature, manifest.export.portable, language)
    dtypes = {item.dtype for item in inputs if item.given_as == "array"}
    return language.array_dtypes is None or dtypes.issubset(language.array_dtypes)


def _source(language: Language, manifest: Manifest) -> str:
    environment = Environment(
        loader=PackageLoader("nighttrain.releases.clients"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # A name that comes from the user's data may stand in generated code only as a literal or as a made-up identifier.
    environment.filters["literal"] = language.literal
    signature = manifest.model.signature
    return environment.get_template(language.template).render(
        pipeline=manifest.pipeline,
        type_name=type_name(manifest.pipeline),
        contract=manifest.contract_number,
        portable=manifest.export.portable,
        timezone=signature.timezone,
        inputs=client_inputs(signature, manifest.export.portable, language),
        outputs=client_outputs(signature, language),
    )
