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


def with_integer_pixels(content: bytes) -> bytes:
    """Quantize uint8 inputs directly. The converter casts them to floats first."""
    file = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = file.subgraphs[0]
    for cast in [op for op in graph.operators if _code(file, op) == _OPS.CAST and op.inputs[0] in graph.inputs]:
        pixels = graph.tensors[cast.inputs[0]]
        readers = [op for op in graph.operators if cast.outputs[0] in op.inputs]
        if pixels.type == schema.TensorType.UINT8 and all(_code(file, op) == _OPS.QUANTIZE for op in readers):
            pixels.quantization = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
            graph.operators.remove(cast)
            for op in readers:
                op.inputs = cast.inputs
    return _packed(file)


def float_ops(content: bytes) -> list[str]:
    """Name the ops that work on floats, other than those that quantize an input or dequantize an output."""
    file = schema.ModelT.InitFromPackedBuf(content, 0)
    names = {code: name for name, code in vars(_OPS).items() if name.isupper()}
    found = set()
    for graph in file.subgraphs:
        for op in graph.operators:
            code, tensors = _code(file, op), [index for index in (*op.inputs, *op.outputs) if index >= 0]
            floats = {index for index in tensors if graph.tensors[index].type == schema.TensorType.FLOAT32}
            at_the_edge = {_OPS.QUANTIZE: graph.inputs, _OPS.DEQUANTIZE: graph.outputs}.get(code, ())
            if floats - set(at_the_edge):
                found.add(names[code])
    return sorted(found)


def _code(file: schema.ModelT, op: schema.OperatorT) -> int:
    return file.operatorCodes[op.opcodeIndex].builtinCode


def _gathers_embeddings(file: schema.ModelT, graph: schema.SubGraphT, op: schema.OperatorT) -> bool:
    if _code(file, op) != _OPS.GATHER:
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
