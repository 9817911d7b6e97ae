"""A pretrained backbone against the same network from scratch, on very few photos."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from benchmarks.harness import public_data, run, scratch, show

CROPS_OF_EACH_CLASS = {"train": 20, "val": 10, "test": 60}


def write_crops(cells: Path, folder: Path) -> None:
    """Boxes drawn at random from the photos of each of the data set's own splits."""
    random = np.random.default_rng(0)
    for split, count in CROPS_OF_EACH_CLASS.items():
        boxes = {}
        for photo in (cells / "ImageSets/Main" / f"{split}.txt").read_text().split():
            for found in ElementTree.parse(cells / "Annotations" / f"{photo}.xml").iter("object"):
                box = [int(found.findtext(f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax")]
                if box[2] > box[0] and box[3] > box[1]:
                    boxes.setdefault(found.findtext("name"), []).append((photo, box))
        for name, candidates in boxes.items():
            (folder / split / name).mkdir(parents=True)
            for index in random.permutation(len(candidates))[:count]:
                photo, box = candidates[index]
                Image.open(cells / "JPEGImages" / f"{photo}.jpg").crop(box).save(folder / split / name / f"{index}.png")


if __name__ == "__main__":
    with scratch() as folder:
        write_crops(public_data() / "blood_cells", folder / "crops")
        spec = {"name": "crops", "task": "classification", "data": {"source": "crops"}}
        models = {
            "pretrained (the default, 12 epochs)": {},
            "from scratch (its default, 30 epochs)": {"model": {"pretrained": False}},
        }
        results = ((name, run(folder, spec | model, until="evaluate")[0]) for name, model in models.items())
        rows = (
            (n, r.rows.train, r.rows.test, r.metrics.candidate["accuracy"], r.stages["train"].seconds)
            for n, r in results
        )
        show(["ResNet-18", "training crops", "test crops", "accuracy", "seconds of training"], rows)
