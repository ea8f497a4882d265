"""ONNX Runtime, on the built-ins that ONNX has operators for, each in a session that is built ahead."""

from functools import partial

import numpy as np
import onnx
import onnxruntime

from ..cases import Case
from . import Call

# The inputs are a, b and c, and the output is y.
GRAPHS = {
    "softmax": "y = Softmax<axis = {axis}>(a)",
    "logsumexp": "y = ReduceLogSumExp<keepdims = 0>(a, axes)",
    "layer_norm": "y = LayerNormalization<epsilon = 1e-5>(a, b, c)",
    "rms_norm": "y = RMSNormalization<epsilon = 1e-6>(a, b)",
    "cross_entropy": 'y = SoftmaxCrossEntropyLoss<reduction = "none">(a, b)',
    "sum": "y = ReduceSum<keepdims = 0>(a, axes)",
    "var": "m = ReduceMean(a, axes) d = Sub(a, m) s = Mul(d, d) y = ReduceMean<keepdims = 0>(s, axes)",
    "argmax": "y = ArgMax<axis = {axis}, keepdims = 0>(a)",
}
TYPES = {"float16": "float16", "float32": "float", "float64": "double", "int64": "int64"}


def _declare(name: str, array: np.ndarray) -> str:
    return f"{TYPES[array.dtype.name]}{list(array.shape)} {name}"


def prepare(case: Case) -> Call | None:
    # Its norms take trailing axes only.
    if case.operation not in GRAPHS or (case.operation.endswith("_norm") and case.axis != -1):
        return None
    feeds = dict(zip("abc", case.inputs(), strict=False))
    model = onnx.parser.parse_model(f"""
        <ir_version: 11, opset_import: ["" : 23]>
        race ({", ".join(map(_declare, feeds, feeds.values()))}) => (y) {{
            axes = Constant<value_ints = [{case.axis}]>()
            {GRAPHS[case.operation].format(axis=case.axis)}
        }}""")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return partial(session.run, None, feeds)
