"""The spec's keys for the network and its training: `model` and `train`."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from nighttrain.errors import listing
from nighttrain.spec.section import FunctionName, Keyword, Section, Several, Text
from nighttrain.spec.sections.cloud import Vertex
from nighttrain.spec.sections.tune import Tune


class ModelSettings(Section):
    kind: Keyword[Literal["mlp", "cnn", "resnet"]] | None = None
    """The architecture of the built-in model. Detection takes `cnn` or `resnet`, and generation does not take this
    key. Default: chosen from the data."""
    hidden: Several[Annotated[int, Field(gt=0, le=65_536)]] | None = None
    """The widths of the dense layers before the output layer. For a table, this gives one plain network in place of
    the default ensemble. Default: depends on the data."""
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The dropout rate during training. Default: depends on `kind`."""
    quantiles: Annotated[int, Field(ge=0, le=256)] | None = None
    """The number of quantiles with which each numeric column of a table is encoded. 0 gives a smaller, faster model
    that is worse at learning thresholds. Default: up to 64, chosen from the data."""
    backbone: Text | None = None
    """The pretrained backbone, as the Hugging Face name of a ResNet, a folder with its `model.safetensors`, or a
    mobile network of `keras.applications` such as `MobileNetV2`. Default: `timm/resnet18.a1_in1k`, cut short if
    `export.max_size_mb` needs that."""
    weights: Text | None = None
    """The `.h5` file with the weights of a backbone from `keras.applications`. Default: Keras downloads them."""
    pretrained: bool = True
    """Whether the backbone starts from pretrained weights. `false` trains a ResNet-18 from scratch."""
    function: FunctionName | None = None
    """The `module:function` that builds your own model. It cannot be combined with the other keys of `model`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.function and (others := self.model_fields_set - {"function"}):
            raise ValueError(f"function builds the whole model, so {listing(sorted(others))} would be ignored.")
        if self.kind in ("mlp", "cnn") and (others := self.model_fields_set & {"backbone", "pretrained", "weights"}):
            raise ValueError(f"{listing(sorted(others))} belongs to kind: resnet, and the kind is {self.kind}.")
        return self


class Train(Section):
    epochs: PositiveInt | None = None
    """The maximum number of epochs. Training may stop earlier. Default: chosen from the data."""
    batch_size: PositiveInt | None = None
    """The number of rows in one training batch. Default: chosen from the data."""
    learning_rate: NonNegativeFloat | None = None
    """The initial learning rate. Default: 0.003, or 0.001 for generation."""
    patience: PositiveInt | None = None
    """Training stops after this many epochs without a better validation loss. Default: chosen from the data."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The random seed for the initial weights, the order of the rows and the augmentation."""
    augment: Several[Keyword[Literal["shift", "flip", "light", "gain", "noise", "speed"]]] | None = None
    """The random augmentations to apply in training. Images take the first three, audio takes `shift` and the last
    three, and sensor windows take the last three. `[]` turns them off. Forecasting has its own augmentation,
    and accepts only `[]`. Default: chosen from the data."""
    label_scale: Keyword[Literal["linear", "log"]] | None = None
    """The scale on which a regression model learns its label. Predictions are in the label's own units either way.
    Default: the current release's, or else `log` for a label that has a long tail and is never negative."""
    class_weights: dict[Text, PositiveFloat] | Keyword[Literal["balanced"]] | None = None
    """How much each class counts, as in `{fraud: 20}`, or `balanced` to make all classes count the same. The weights
    apply to the loss and to the model's answer, and the probabilities stay calibrated."""
    calibrate: bool = True
    """Whether a classifier's probabilities are calibrated on the validation split, if that lowers their log loss."""
    warm_start: bool = False
    """Whether training starts from the baseline's weights."""
    mixed_precision: bool = False
    """Whether training computes in float16, which is meant for GPUs. The saved model is still float32."""
    callbacks: FunctionName | None = None
    """The `module:function` that returns your own Keras callbacks."""
    dataset: FunctionName | None = None
    """The `module:function` that transforms the training `tf.data.Dataset`."""
    vertex: Vertex | None = None
    """Train as a Vertex AI custom job. The store must be in a bucket."""
    tune: Tune | None = None
    """Search for the best hyperparameters before training."""
