"""A spec with the small files that it names, as one text that a pipeline's file can carry."""

import base64
import logging
import zlib
from pathlib import Path
from typing import Any, Self

from nighttrain.errors import SpecError
from nighttrain.spec import Spec
from nighttrain.spec.load import changed, restore_spec
from nighttrain.spec.sections.data import EXAMPLE_PREFIX
from nighttrain.store import Document, in_bucket
from nighttrain.user_code import all_functions, is_installed, source_files

log = logging.getLogger(__name__)

_SCHEMA = "reviewed-schema.yaml"
_MOST_BYTES = 100_000  # It is passed as an argument, and Linux limits those to 128 kB.


class Bundle(Document):
    name: str
    spec: dict[str, Any]
    files: dict[str, bytes]

    model_config = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}

    @classmethod
    def of(cls, spec: Spec) -> Self:
        """Bundle a spec. The data is not included, so the paths to it are made absolute."""
        data, modules = spec.data, source_files(spec.file, all_functions(spec))
        files = {
            str(path.relative_to(root)): path.read_bytes() for path, root in modules.items() if not is_installed(root)
        }
        paths = {
            "data.source": None if data.function or data.source.startswith(EXAMPLE_PREFIX) else data.source,
            "data.test_source": data.test_source,
            "data.images": data.images,
            "data.audio": data.audio,
            "data.annotations": data.annotations,
            "data.ready_file": data.ready_file if "/" in (data.ready_file or "") else None,
            "model.backbone": spec.model.backbone
            if spec.model.backbone and spec.resolve(spec.model.backbone).exists()
            else None,
            "model.weights": spec.model.weights,
            "push.serving_dir": spec.push.serving_dir,
        }
        overrides = {key: spec.locate(path) for key, path in paths.items() if path and not in_bucket(path)}
        for key, path in overrides.items():
            log.warning("%s is not in a bucket, so each component must find it at %s.", key, path)
        if schema := spec.validation.schema_file:
            files[_SCHEMA], overrides["validate.schema"] = spec.resolve(schema).read_bytes(), _SCHEMA
        return cls(
            name=spec.file.name, spec=changed(spec, overrides).model_dump(mode="json", exclude_unset=True), files=files
        )

    def packed(self) -> str:
        """Return the bundle compressed and encoded, so that Kubeflow takes nothing in it for a placeholder."""
        text = base64.b64encode(zlib.compress(self.to_bytes(), 9)).decode()
        if len(text) > _MOST_BYTES:
            raise SpecError(
                f"The spec's code is too large for a pipeline's file, at {len(text):,} bytes compressed. "
                "Install it in the image."
            )
        return text

    @classmethod
    def unpack(cls, text: str, folder: Path) -> Spec:
        bundle = cls.model_validate_json(zlib.decompress(base64.b64decode(text)))
        for name, content in bundle.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return restore_spec(bundle.spec, folder / bundle.name)
