"""A pretrained backbone against the same network from scratch, on very few photos."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from benchmarks.harness import public_data, run, scratch, show

CROPS = {"train": 60, "val": 30, "test": 180}
DRAWS = 2
NETWORKS = {"pretrained": {}, "from scratch": {"model": {"pretrained": False}, "train": {"epochs": 12}}}
"""Both for the 12 epochs that are the default with a pretrained backbone."""


def boxes_of(cells: Path, split: str) -> dict[str, list[tuple[str, list[int]]]]:
    boxes = defaultdict(list)
    for photo in (cells / "ImageSets/Main" / f"{split}.txt").read_text().split():
        for found in ElementTree.parse(cells / "Annotations" / f"{photo}.xml").iter("object"):
            box = [int(found.findtext(f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax")]
            if box[2] > box[0] and box[3] > box[1]:
                boxes[found.findtext("name")].append((photo, box))
    return boxes


def write_crops(cells: Path, folder: Path, draw: int, even: bool) -> None:
    """Boxes drawn at random from each of the data set's own splits. The test crops are always even by class."""
    random = np.random.default_rng(draw)
    for split, count in CROPS.items():
        boxes = boxes_of(cells, split)
        for name, candidates in boxes.items():
            share = 1 / len(boxes) if even or split == "test" else len(candidates) / sum(map(len, boxes.values()))
            (folder / split / name).mkdir(parents=True)
            for index in random.permutation(len(candidates))[: round(share * count)]:
                photo, box = candidates[index]
                Image.open(cells / "JPEGImages" / f"{photo}.jpg").crop(box).save(folder / split / name / f"{index}.png")


def accuracies(cells: Path, draw: int, even: bool) -> list[float]:
    with scratch() as folder:
        write_crops(cells, folder / "crops", draw, even)
        spec = {"name": "crops", "task": "classification", "data": {"source": "crops"}}
        results = [run(folder, spec | settings, until="evaluate")[0] for settings in NETWORKS.values()]
    return [result.metrics.candidate["accuracy"] for result in results]


def rows(cells: Path) -> Iterator[list]:
    for classes, even in {"20 of each class": True, "in the data set's own shares": False}.items():
        for draw in range(DRAWS):
            yield [f"{classes}, draw {draw + 1}", *accuracies(cells, draw, even)]


if __name__ == "__main__":
    show(["accuracy", *NETWORKS], rows(public_data() / "blood_cells"))
