"""What the report and TensorBoard show of a generator."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nighttrain.features.image.decoding import as_picture
from nighttrain.tasks.base.details import Detail, Picture, ReportTable
from nighttrain.tasks.base.metric import Outputs
from nighttrain.tasks.generation.distance import row_distances, variety

ACROSS, MOST_CLASSES, LINES_WITHOUT_CLASSES = 10, 20, 6

_TILE, _GAP, _MARGIN = 56, 2, 84


def grid(lines: Sequence[np.ndarray], names: Sequence[str]) -> Image.Image:
    """Each line of pictures with its name, if there are names. Small pictures are enlarged without smoothing."""
    height, width = (side * max(1, _TILE // max(lines[0].shape[1:3])) for side in lines[0].shape[1:3])
    margin = _MARGIN if names else 0
    sheet = Image.new("RGB", (margin + ACROSS * (width + _GAP), len(lines) * (height + _GAP)), "white")
    for down, line in enumerate(lines):
        top = down * (height + _GAP)
        for across, pixels in enumerate(line):
            tile = as_picture(pixels).resize((width, height), Image.Resampling.NEAREST)
            sheet.paste(tile, (margin + across * (width + _GAP), top))
        if names:
            ImageDraw.Draw(sheet).text((0, top + height / 2 - 7), names[down][:12], "black", ImageFont.load_default(12))
    return sheet


def picture_details(classes: Sequence[str], truth: np.ndarray, outputs: Mapping[str, Outputs]) -> list[Detail]:
    names = classes[:MOST_CLASSES]
    lines = [truth["pixels"][truth["class"] == index][:ACROSS] for index in range(len(names))]
    first = truth["pixels"][: ACROSS * LINES_WITHOUT_CLASSES]
    lines = lines or [first[at : at + ACROSS] for at in range(0, len(first), ACROSS)]
    spread = {name: variety(truth, answers) for name, answers in outputs.items()}
    details: list[Detail] = [
        Picture.of("Real test images", grid(lines, names)),
        ReportTable(
            title="Variety",
            header=["", "distance between neighbouring pictures, where that of real ones is 1"],
            rows=[[name, _known(value)] for name, value in spread.items()],
        ),
    ]
    if classes:
        by_model = [row_distances(truth, answers) for answers in outputs.values()]
        chosen = {name: rows for index, name in enumerate(classes) if (rows := truth["class"] == index).any()}
        details.append(
            ReportTable(
                title="Kernel distance by class",
                header=["class", "rows", *outputs],
                rows=[[name, int(at.sum()), *(_known(v[at].mean()) for v in by_model)] for name, at in chosen.items()],
            )
        )
    return details


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
