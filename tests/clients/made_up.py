"""Clients for made-up signatures, so that no model has to be trained for them."""

from nighttrain.features.schema import Input
from nighttrain.releases.clients import client_files, write_clients
from nighttrain.store import open_store
from nighttrain.tasks.detection.task import Detection
from nighttrain.tasks.generation.task import Generation
from tests.releases.proposals import SIGNATURE, propose

AWKWARD_NAMES = ['a"b', "$x ${y}", "back\\slash\\(z)", "*/ /*", "a\nb\r\f\0", "\\f", "東京 🙂", "9 lives", "a.b", "a-b"]
IMAGE = Input(name="image", column="image", type="image", shape=(16, 16, 3))


def columns(names):
    """Numbers, categories and dates in turn."""
    types = ("number", "category", "date")
    return tuple(Input(name=name, column=name, type=types[index % 3]) for index, name in enumerate(names))


def signature_with(inputs, **changes):
    return SIGNATURE.model_copy(update={"inputs": tuple(inputs), **changes})


DETECTOR = signature_with([IMAGE], task=Detection(classes=("disc", "square"), counts=(1, 1), most_objects=2))
GENERATOR = signature_with(
    [Input(name="noise", column="", type="noise", shape=(8,)), Input(name="class_name", column="y", type="category")],
    task=Generation(classes=("cat", "dog"), shape=(8, 8, 1), mean_image=""),
)


def clients_for(folder, pipeline, signature, portable):
    """Write the clients into the folder, and return their paths by language."""
    manifest = propose(open_store(str(folder), "p"), "run", 1, signature=signature).manifest
    export = manifest.export.model_copy(update={"portable": portable})
    manifest = manifest.model_copy(update={"pipeline": pipeline, "contract_number": 1, "export": export})
    write_clients(manifest, folder)
    return {language: folder / path for language, path in client_files(manifest).items()}
