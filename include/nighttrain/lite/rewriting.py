"""Changes to the ops of a `.tflite` that the converter has no switch for."""

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

_OPS = schema.BuiltinOperator


def with_embedding_lookups(content: bytes) -> bytes:
    """Turn each GATHER of a text's embeddings into an EMBEDDING_LOOKUP, which is the op that can be quantized."""
    file = schema.ModelT.InitFromPackedBuf(content, 0)
    gathers = [op for graph in file.subgraphs for op in graph.operators if _gathers_embeddings(file, graph, op)]
    if not gathers:
        return content
    for op in gathers:
        table, indices = op.inputs
        op.opcodeIndex, op.inputs = _code_of(file, _OPS.EMBEDDING_LOOKUP), [indices, table]
        op.builtinOptionsType, op.builtinOptions = schema.BuiltinOptions.NONE, None
    return _packed(file)


def _gathers_embeddings(file: schema.ModelT, graph: schema.SubGraphT, op: schema.OperatorT) -> bool:
    if file.operatorCodes[op.opcodeIndex].builtinCode != _OPS.GATHER:
        return False
    table, indices, output = (graph.tensors[index] for index in (*op.inputs, *op.outputs))
    is_a_table = table.type == schema.TensorType.FLOAT32 and len(table.shape) == 2
    return is_a_table and len(indices.shape) == 1 and b"prepare_text" in output.name


def _code_of(file: schema.ModelT, builtin: int) -> int:
    """Return the index of an op among the file's operator codes, to which it is added if it is new."""
    if all(code.builtinCode != builtin for code in file.operatorCodes):
        file.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(builtin, 127), builtinCode=builtin))
    return [code.builtinCode for code in file.operatorCodes].index(builtin)


def _packed(file: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(file.Pack(builder), b"TFL3")
    return bytes(builder.Output())
