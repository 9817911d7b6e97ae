"""What the report and TensorBoard show of a generator."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nighttrain.features.base import Feed
from nighttrain.features.image.decoding import as_picture
from nighttrain.features.noise.normal import fixed_normal
from nighttrain.tasks.base.details import Detail, Picture, ReportTable
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.report import Reporting
from nighttrain.tasks.generation.distance import PICTURE, row_distances, variety
from nighttrain.tasks.generation.task import CONDITION, NOISE, NOISE_SIZE, Generation

_ACROSS, _MOST_CLASSES, _LINES_WITHOUT_CLASSES = 10, 20, 6

_TILE, _GAP, _MARGIN = 56, 2, 84


class GenerationReporting(Reporting[Generation]):
    curves: ClassVar[dict[str, dict[str, str]]] = {
        "Losses in training": {"generator": "generator_loss", "discriminator": "discriminator_loss"},
        "Kernel distance in training": {"validation": "val_kernel_distance"},
    }

    def details(
        self, truth: np.ndarray, outputs: Mapping[str, Outputs], weights: np.ndarray | None = None
    ) -> list[Detail]:
        classes = self.task.classes
        names = classes[:_MOST_CLASSES]
        lines = [truth["pixels"][truth["class"] == index][:_ACROSS] for index in range(len(names))]
        first = truth["pixels"][: _ACROSS * _LINES_WITHOUT_CLASSES]
        lines = lines or [first[at : at + _ACROSS] for at in range(0, len(first), _ACROSS)]
        spread = {name: variety(truth, answers) for name, answers in outputs.items()}
        details: list[Detail] = [
            Picture.of("Real test images", _grid(lines, names)),
            ReportTable(
                title="Variety",
                header=["", "distance between neighbouring pictures, where that of real ones is 1"],
                rows=[[name, _known(value)] for name, value in spread.items()],
            ),
        ]
        if classes:
            by_model = [row_distances(truth, answers) for answers in outputs.values()]
            chosen = {classes[index]: truth["class"] == index for index in np.unique(truth["class"]) if index >= 0}
            details.append(
                ReportTable(
                    title="Kernel distance by class",
                    header=["class", "rows", *outputs],
                    rows=[
                        [name, int(at.sum()), *(_known(v[at].mean()) for v in by_model)] for name, at in chosen.items()
                    ],
                )
            )
        return details

    def showcase(self, run: Callable[[Feed], Outputs]) -> Image.Image:
        """Draw a grid of generated images. With classes, each row shows one class and each column one noise vector."""
        names = self.task.classes[:_MOST_CLASSES]
        seeds = np.arange(_ACROSS * (len(names) or _LINES_WITHOUT_CLASSES))
        feed = {NOISE: fixed_normal(seeds % _ACROSS if names else seeds, NOISE_SIZE)}
        if names:
            feed[CONDITION] = np.array([name.encode() for name in names], object).repeat(_ACROSS)
        return _grid(list(run(feed)[PICTURE].reshape(-1, _ACROSS, *self.task.shape)), names)


def _grid(lines: Sequence[np.ndarray], names: Sequence[str]) -> Image.Image:
    """Lay out lines of pictures, with their names if any. Small pictures are enlarged without smoothing."""
    height, width = (side * max(1, _TILE // max(lines[0].shape[1:3])) for side in lines[0].shape[1:3])
    margin = _MARGIN if names else 0
    sheet = Image.new("RGB", (margin + _ACROSS * (width + _GAP), len(lines) * (height + _GAP)), "white")
    for down, line in enumerate(lines):
        top = down * (height + _GAP)
        for across, pixels in enumerate(line):
            tile = as_picture(pixels).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(tile, (margin + across * (width + _GAP), top))
        if names:
            ImageDraw.Draw(sheet).text((0, top + height / 2 - 7), names[down][:12], "black", ImageFont.load_default(12))
    return sheet


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
