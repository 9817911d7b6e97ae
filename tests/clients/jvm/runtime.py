"""The real LiteRT behind Interpreter.java. Each line in is a request, and each line out is its answer."""

import json
import sys
from base64 import b64decode, b64encode

import numpy as np
from ai_edge_litert.interpreter import Interpreter

JAVA_TYPES = {np.float32: "float", np.int32: "int", np.int64: "long", np.uint8: "byte", np.bytes_: "String"}
models = []


def tensor(given, details):
    content, dtype, shape = b64decode(given["bytes"]), details["dtype"], details["shape"].tolist()
    if "type" in given and (given["type"], given["shape"]) != (JAVA_TYPES[dtype], shape):
        raise ValueError(f"Expected {JAVA_TYPES[dtype]} {shape}, got {given['type']} {given['shape']}.")
    return np.array([content], object) if dtype is np.bytes_ else np.frombuffer(content, dtype).reshape(shape)


def answer(request):
    if "load" in request:
        models.append(Interpreter(model_content=b64decode(request["load"])))
        return {"model": len(models) - 1}
    run = models[request["model"]].get_signature_runner(request["signature"])
    details = run.get_input_details()
    outputs = run(**{name: tensor(given, details[name]) for name, given in request["inputs"].items()})
    return {name: b64encode(values.tobytes()).decode() for name, values in outputs.items()}


for line in sys.stdin:
    try:
        print(json.dumps(answer(json.loads(line))), flush=True)
    except (ValueError, RuntimeError) as error:
        print(json.dumps({"error": str(error)}), flush=True)
