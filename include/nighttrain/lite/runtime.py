"""Running a `.tflite` file in the LiteRT worker, as an app would."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nighttrain.features.registry import input_type_of
from nighttrain.features.schema import Input
from nighttrain.lite.interpreter import Arrays, measure_latency, run_batch, run_each_row
from nighttrain.tasks.signature import Signature
from nighttrain.worker import LITERT

_SECONDS_FOR_A_BATCH = 600


@dataclass(frozen=True)
class LiteModel:
    path: Path
    portable_inputs: Sequence[Input] = ()
    """A portable file has these inputs. It is given the same feed as any model, and run for one row at a time."""

    def __call__(self, feed: Arrays) -> Arrays:
        run = run_each_row if self.portable_inputs else run_batch
        return LITERT.call_within(_SECONDS_FOR_A_BATCH, run, self.path, self.tensors(feed))

    def latency_ms(self, feed: Arrays) -> tuple[float, float]:
        """Return the median and 95th percentile latency for the feed's first row, on one thread of this machine."""
        row = self.tensors({name: values[:1] for name, values in feed.items()})
        return LITERT.call_within(_SECONDS_FOR_A_BATCH, measure_latency, self.path, row)

    def tensors(self, feed: Arrays) -> Arrays:
        return in_portable_form(feed, self.portable_inputs)


def file_runner(path: Path, signature: Signature, portable: bool) -> LiteModel:
    return LiteModel(path, signature.all_inputs if portable else ())


def in_portable_form(feed: Arrays, inputs: Sequence[Input]) -> Arrays:
    return feed | {item.name: input_type_of(item).to_portable(feed[item.name]) for item in inputs}
