"""Choosing which values of 16-bit and floating-point images become the model's 0 and 255.

A sensor seldom uses all 16 bits. One range serves all images, because an app must repeat the scaling, and because a
value such as a temperature should mean the same in each image.
"""

from collections.abc import Iterator

from nighttrain.features.image.decoding import FULL_RANGE
from nighttrain.features.image.traits import CONTRAST, HIGHEST, LOWEST
from nighttrain.features.schema import PixelRange
from nighttrain.features.statistics import ColumnStatistics, Statistics

_FEWEST_LEVELS = 20


def fitted_range(train: Statistics) -> PixelRange | None:
    """Return the range of the training images, or None if they have 8 bits or fill most of 16."""
    lowest, highest = (train.columns.get(trait, ColumnStatistics()) for trait in (LOWEST, HIGHEST))
    if not lowest.count:
        return None
    low, high = (float(f"{value:.7g}") for value in (lowest.quantiles[1], highest.quantiles[-2]))
    fills_16_bits = low >= 0 and high <= FULL_RANGE[1] and high - low > FULL_RANGE[1] / 2
    return None if fills_16_bits or low >= high else (low, high)


def scaling_rule(pixel_range: PixelRange | None) -> str:
    low, high = pixel_range or FULL_RANGE
    return f"clip each value to the range from {low:.7g} to {high:.7g}, map that range linearly to 0 to 255, and round"


def contrast_warnings(train: Statistics, in_use: PixelRange | None) -> Iterator[str]:
    """Warn if the typical image reaches the model nearly flat, or with much of its range cut off."""
    contrast = train.columns.get(CONTRAST, ColumnStatistics())
    if contrast.count and contrast.median < _FEWEST_LEVELS:
        yield (
            f"The images are nearly flat: a typical one spans {contrast.median:.0f} of 255 grey levels. If they are "
            "16-bit colour images, only their top 8 bits are read. Save them as 16-bit grey, or stretch them to 8 bits."
        )
    lowest, highest = (train.columns.get(trait, ColumnStatistics()) for trait in (LOWEST, HIGHEST))
    if not lowest.count:
        return
    darkest, brightest = lowest.median, highest.median
    is_unit_float = in_use is None and highest.maximum <= 1
    low, high = (0, 1) if is_unit_float else in_use or FULL_RANGE
    kept = max(0, min(brightest, high) - max(darkest, low))
    levels = 255 * kept / (high - low)
    if levels >= _FEWEST_LEVELS and kept >= 0.75 * (brightest - darkest):
        return
    fitted = fitted_range(train)
    better = fitted if fitted and fitted != in_use else (darkest, brightest)
    yield (
        f"The images lose contrast. A typical one has values from {darkest:.7g} to {brightest:.7g}, and the model's "
        f"range from {low:.7g} to {high:.7g} leaves {levels:.0f} grey levels of that. Set data.pixel_range: "
        f"[{better[0]:.7g}, {better[1]:.7g}]. After a release, that begins a new contract, since apps scale the pixels."
    )
