"""`push.publish.try_page`: a page in the site on which to try its releases in a browser.

The page has a description of each published release. It reads from the manifest which of them to offer.
"""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from nighttrain.errors import SpecError
from nighttrain.features.registry import input_type_of
from nighttrain.features.schema import Input
from nighttrain.releases.history import History
from nighttrain.releases.publishing.rollout import rollouts
from nighttrain.releases.publishing.site import ALWAYS_REVALIDATE
from nighttrain.releases.release import Manifest, Release
from nighttrain.store import Store
from nighttrain.tasks.signature import Signature

TRY_PAGE = "try.html"
_MARKER = b'<meta name="generator" content="Nighttrain">'


def update_try_page(store: Store, pipeline: str, site: Store, litert_js: str) -> None:
    """Make the page describe the releases that are published now. This is safe to repeat."""

    def change(content: bytes | None) -> bytes | None:
        if content is not None and _MARKER not in content:
            raise SpecError(
                f"{site.uri(TRY_PAGE)} was not written by Nighttrain. Move it, or turn off push.publish.try_page."
            )
        # The history is read after the page, so a slow writer never replaces a newer page.
        states = rollouts(History.read(store)).values()
        published = [release for state in states for release in (state.stable, state.next) if release]
        page = _render(pipeline, published, litert_js)
        return None if page == content or not published else page

    site.update(TRY_PAGE, change, ALWAYS_REVALIDATE)


def _render(pipeline: str, releases: list[Release], litert_js: str) -> bytes:
    loader = PackageLoader("nighttrain.releases.publishing")
    template = Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template(TRY_PAGE)
    described = {
        release.version: _describe(release.manifest)
        for release in releases
        if release.has_intact_manifest and release.manifest.export.portable
    }
    # An import map takes a relative URL only if it begins with a dot or a slash.
    is_plain_path = "://" not in litert_js and not litert_js.startswith(("/", "./", "../"))
    packages = ("./" if is_plain_path else "") + litert_js.rstrip("/")
    return template.render(pipeline=pipeline, releases=described, packages=packages).encode()


def _describe(manifest: Manifest) -> dict[str, Any]:
    signature = manifest.model.signature
    outputs = signature.task.describe_outputs()
    return {
        "purpose": signature.task.purpose(signature.label),
        "timezone": signature.timezone,
        "threshold": signature.task.display_threshold,
        "inputs": [_describe_input(item, signature) for item in signature.all_inputs],
        "outputs": [{"name": name, "shape": output.shape, "holds": output.holds} for name, output in outputs.items()],
    }


def _describe_input(item: Input, signature: Signature) -> dict[str, Any]:
    kind = input_type_of(item)
    form = kind.tensor(item, portable=True)
    return {
        "name": item.name,
        "column": item.column,
        "givenAs": kind.given_as,
        "holds": kind.holds,
        "sampleRate": item.sample_rate,
        "dtype": form.dtype,
        "shape": form.shape,
        "isIgnored": item in signature.ignored,
        "isClass": item.column == signature.label,
    }
