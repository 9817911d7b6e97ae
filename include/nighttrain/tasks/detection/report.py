"""What the report and TensorBoard show of a detector."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nighttrain.tasks.base.details import Chart, Detail, ReportTable, thinned_curve
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.report import Reporting
from nighttrain.tasks.detection.matching import BOXES, CLASS, CLASSES, SCORES, Matches, Ranking, objects_in
from nighttrain.tasks.detection.task import Detection

RIGHT, WRONG, LABELLED = "#15803d", "#dc2626", "#2563eb"

_SIDE = 448
_CLASSES_IN_CHART = 5


class DetectionReporting(Reporting[Detection]):
    def details(
        self, truth: np.ndarray, outputs: Mapping[str, Outputs], weights: np.ndarray | None = None
    ) -> list[Detail]:
        classes, threshold = self.task.classes, self.task.threshold
        rankings = {name: Matches(truth, answers).by_class() for name, answers in outputs.items()}
        candidate = next(iter(rankings.values()))
        table = ReportTable(
            title=f"By class; precision and recall are the candidate's, from a score of {threshold:g}",
            header=["class", "objects", *(f"average precision, {name}" for name in rankings), "precision", "recall"],
            rows=[
                [
                    classes[index],
                    int(ranking.objects.sum()),
                    *(of_model[index].average_precision() for of_model in rankings.values()),
                    *_precision_and_recall(ranking, threshold),
                ]
                for index, ranking in candidate.items()
            ],
        )
        largest = sorted(candidate, key=lambda index: -candidate[index].objects.sum())[:_CLASSES_IN_CHART]
        curves = {
            classes[index]: thinned_curve(candidate[index].recall, candidate[index].precision)
            for index in largest
            if len(candidate[index].right)
        }
        title = "Precision and recall" + (" of the largest classes" if len(largest) < len(candidate) else "")
        return [table, Chart(title=title, kind="lines", x_label="recall", y_label="precision", series=curves)]

    def row_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        matches = Matches(truth, outputs)
        missed = objects_in(truth) * (1 - matches.found_at) ** 2
        return missed.sum(axis=1) + (matches.wrong * matches.scores**2).sum(axis=1)

    def captions(self, truth: np.ndarray, outputs: Outputs) -> list[str]:
        threshold = self.task.threshold
        matches, objects = Matches(truth, outputs), objects_in(truth)
        found = (objects & (matches.found_at >= threshold)).sum(axis=1)
        wrong = (matches.wrong & (matches.scores >= threshold)).sum(axis=1)
        return [
            f"{hits} found (green), {total - hits} missed (blue), {misses} false (red)"
            for hits, total, misses in zip(found, objects.sum(axis=1), wrong, strict=True)
        ]

    def illustrated(
        self, images: Sequence[Image.Image], truth: np.ndarray, outputs: Outputs | None
    ) -> list[Image.Image]:
        """Draw the labelled boxes on the images, and the predicted ones too if there are outputs."""
        classes, threshold = self.task.classes, self.task.threshold
        matches, objects = outputs and Matches(truth, outputs), objects_in(truth)
        pictures = []
        for row, image in enumerate(images):
            width, height = (max(1, round(side * _SIDE / max(image.size))) for side in image.size)
            picture = image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
            pictures.append(picture)
            unfound = objects[row] & (matches.found_at[row] < threshold) if matches else objects[row]
            for box in truth[row, unfound]:
                _draw(picture, box, classes[int(box[CLASS])], LABELLED)
            if outputs and matches:
                for slot in np.flatnonzero(outputs[SCORES][row] >= threshold)[::-1]:
                    text = f"{classes[outputs[CLASSES][row, slot]]} {outputs[SCORES][row, slot]:.2f}"
                    _draw(picture, outputs[BOXES][row, slot], text, WRONG if matches.wrong[row, slot] else RIGHT)
        return pictures


def _draw(picture: Image.Image, box: np.ndarray, text: str, colour: str) -> None:
    top, left, bottom, right = (box[:4] * np.tile([picture.height - 1, picture.width - 1], 2)).tolist()
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(11)
    pen.rectangle((left, top, max(left, right), max(top, bottom)), outline=colour, width=2)
    length = pen.textlength(text[:30], font) + 4
    x, y = min(left, picture.width - length), top - 13 if top >= 13 else top
    pen.rectangle((x, y, x + length, y + 13), fill=colour)
    pen.text((x + 2, y), text[:30], "white", font)


def _precision_and_recall(ranking: Ranking, threshold: float) -> tuple[float | None, float]:
    right = ranking.right[ranking.scores >= threshold]
    return float(right.mean()) if len(right) else None, float(right.sum() / ranking.objects.sum())
