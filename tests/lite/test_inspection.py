"""`inspect` on files that are damaged or made to do harm."""

import flatbuffers
import pytest
from ai_edge_litert import schema_py_generated as schema

from benchmarks.fuzz.inputs.mutations import zipped
from benchmarks.fuzz.inputs.tflite import packed, sound_model
from nighttrain.errors import DataError
from nighttrain.lite.inspection import describe, inspect_file

LABELLED = zipped({"labels.txt": b"cat\ndog\n"}, before=packed(sound_model(with_signature=True)))


def test_the_sound_model_runs(project):
    found = inspect_file(project.write("model.tflite", LABELLED))
    assert (found.runs, found.ops, found.labels) == (True, {"ADD": 1}, ["cat", "dog"])


@pytest.mark.parametrize(
    ("field", "value"), [(6, 255), (8, 1), (10, 99), (10, 12)], ids=["version", "password", "unknown method", "bzip2"]
)
def test_labels_that_cannot_be_unpacked_are_damage(field, value):
    content = bytearray(LABELLED)
    content[content.rindex(b"PK\x01\x02") + field] = value
    with pytest.raises(DataError, match=r"model\.tflite: the TFLite file is truncated or damaged"):
        describe(bytes(content), "model.tflite")


def test_huge_inputs_are_not_tried(project):
    model = sound_model(with_signature=True)
    model.subgraphs[0].tensors[0].shapeSignature = [9000, 9000]
    found = inspect_file(project.write("model.tflite", packed(model)))
    assert found.error == "its inputs have more than 100,000,000 bytes, so it was not tried"


def test_graphs_that_share_one_list_are_not_walked_again_and_again():
    builder = flatbuffers.Builder()

    def many(table):
        builder.StartVector(4, 300, 4)
        for _ in range(300):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()

    buffers, tensors = many(schema.BufferT().Pack(builder)), many(schema.TensorT().Pack(builder))
    schema.SubGraphStart(builder)
    schema.SubGraphAddTensors(builder, tensors)
    graphs = many(schema.SubGraphEnd(builder))
    schema.ModelStart(builder)
    schema.ModelAddSubgraphs(builder, graphs)
    schema.ModelAddBuffers(builder, buffers)
    builder.Finish(schema.ModelEnd(builder), b"TFL3")
    with pytest.raises(DataError, match="damaged"):
        describe(bytes(builder.Output()), "model.tflite")
