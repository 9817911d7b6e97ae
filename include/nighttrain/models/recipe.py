"""What to train and for how long: the spec's settings, completed by the defaults of the task's planner."""

import math
from typing import Literal, Self

from nighttrain.features.image import ImageType
from nighttrain.features.inputs import Shapes
from nighttrain.features.schema import PixelRange
from nighttrain.features.text.settings import TextSettings
from nighttrain.models.backbones.catalogue import DEFAULT_BACKBONE
from nighttrain.spec import Spec
from nighttrain.store import Record

Schedule = Literal["plateau", "cosine"]

_PATIENCE_ON_A_PLATEAU = 6


class Recipe(Record):
    kind: str
    """The kind of network, as the task's head knows it. It is "function" for the user's own."""
    image_shape: tuple[int, ...]
    """The shape of the images that the model takes or makes. It is empty if there are none."""
    pixel_range: PixelRange | None = None
    """The values that become 0 and 255, where those images have more than 8 bits."""
    hidden: tuple[int, ...] = ()
    members: int | None = None
    """The number of small networks in an ensemble, which takes the place of the `hidden` layers."""
    dropout: float | None = None
    quantiles: int | None = None
    """The number of quantile bins for each number, if the spec says."""
    text: TextSettings | None = None
    backbone: str | None = None
    blocks: int | None = None
    """The number of residual blocks that are kept, if a ResNet is cut short to fit a size limit."""
    never_tuned: tuple[str, ...] = ()
    """The layers of a pretrained backbone whose names start with one of these stay frozen."""
    augment: tuple[str, ...]
    epochs: int
    fine_tuning_factor: float = 0.1
    """Once the backbone is unfrozen, the learning rate starts at this share of `learning_rate`."""
    frozen_epochs: int = 0
    """The number of epochs at the start in which a pretrained backbone stays as it is."""
    unsettled_epochs: int = 0
    """The number of epochs at the start that are not kept as the best, whatever their validation loss."""
    steps: int
    """The number of steps in an epoch. An epoch goes through a small data set several times."""
    batch_size: int
    learning_rate: float
    schedule: Schedule
    patience: int
    seed: int
    averages_weights: bool = False
    """Whether each epoch ends on a moving average of its weights, which takes out the noise of single batches."""

    @property
    def input_shapes(self) -> Shapes:
        return {ImageType.name: self.image_shape}

    @classmethod
    def of(
        cls,
        spec: Spec,
        kind: str,
        *,
        epochs: int,
        steps: int,
        batch_size: int,
        image_shape: tuple[int, ...] = (),
        schedule: Schedule = "cosine",
        hidden: tuple[int, ...] = (),
        members: int | None = None,
        dropout: float | None = None,
        augment: tuple[str, ...] = (),
        learning_rate: float = 0.003,
    ) -> Self:
        """Add what all tasks have in common. The spec overrules `kind`, `dropout`, `augment` and `learning_rate`."""
        model, train = spec.model, spec.train
        pretrained = kind == "resnet" and model.pretrained and not model.function
        return cls(
            kind="function" if model.function else kind,
            image_shape=image_shape,
            hidden=hidden,
            members=None if model.function else members,
            dropout=dropout if model.dropout is None else model.dropout,
            backbone=(model.backbone or DEFAULT_BACKBONE) if pretrained else None,
            augment=augment if train.augment is None else train.augment,
            epochs=epochs,
            frozen_epochs=math.ceil(epochs / 3) if pretrained else 0,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate if train.learning_rate is None else train.learning_rate,
            schedule=schedule,
            # A cosine schedule gains the most in its last epochs, so it is not cut short by default.
            patience=train.patience or (_PATIENCE_ON_A_PLATEAU if schedule == "plateau" else epochs),
            seed=train.seed,
            averages_weights=members is not None and not model.function,
        )
