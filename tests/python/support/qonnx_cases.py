"""Graphs of one QONNX operator. tests/exports/write_brevitas.py stores what qonnx makes of them."""

import numpy as np

from onnx_graphs import Graph

DOMAIN = "qonnx.custom_op.general"
MODES = ("ROUND", "HALF_EVEN", "HALF_UP", "HALF_DOWN", "FLOOR", "CEIL", "UP", "DOWN")

# Ties of every scale below, and their neighbours in float32.
_TIES = np.float32([np.arange(-21, 22) / 2 * scale for scale in (0.25, 0.3, 1)])
_NEAR = [np.nextafter(_TIES, np.float32(way)) for way in (-np.inf, np.inf)]
# qonnx adds a half in float32, which takes the float below a half to 1.
INPUTS = np.stack([_TIES, *(np.where(abs(_TIES) > 0.6, each, 7 * _TIES) for each in _NEAR)])

_BY_ROW, _ZEROS_BY_ROW = np.float32([[0.25], [0.3], [1]]), np.float32([[1], [0], [-3]])

OPERATOR_CASES = {
    **{
        f"{mode} {name}": ("Quant", inputs, {"signed": 1, "narrow": 0, "rounding_mode": mode})
        for mode in MODES
        for name, inputs in {
            "binary": (0.25, 0.0, 4.0),
            "plain": (0.3, 0.0, 5.0),
            "shifted": (0.3, 3.0, 4.0),
            "by row": (_BY_ROW, _ZEROS_BY_ROW, 4.0),
        }.items()
    },
    **{
        f"{bits} bits, signed={signed}, narrow={narrow}, zero={zero}": (
            "IntQuant" if bits == 3 else "Quant",
            (0.3, zero, float(bits)),
            {"signed": signed, "narrow": narrow, "rounding_mode": "ROUND"},
        )
        for bits in (1, 2, 3)
        for signed in (0, 1)
        for narrow in (0, 1)
        for zero in (0.0, 1.0)
    },
    "bipolar": ("BipolarQuant", (0.3,), {}),
    "bipolar by row": ("BipolarQuant", (_BY_ROW,), {}),
    **{
        f"trunc {form} {mode} zero={zero}": ("Trunc", inputs, {"rounding_mode": mode, **more})
        for mode in ("FLOOR", "ROUND", "CEIL")
        for zero in (0.0, 3.0)
        for form, (inputs, more) in {
            1: ((0.3, zero, 6.0, 4.0), {}),
            2: ((0.3, zero, 6.0, 1.2, 3.0), {"signed": 1, "narrow": 1}),
            "2, unsigned": ((_BY_ROW, zero, 6.0, 2 * _BY_ROW, 3.0), {"signed": 0, "narrow": 0}),
        }.items()
    },
}


class QonnxGraph(Graph):
    def model(self):
        model = super().model()
        has_old_trunc = any(node.op_type == "Trunc" and len(node.input) == 5 for node in self.nodes)
        for opset in model.opset_import:
            opset.version = opset.version if not opset.domain else 1 if has_old_trunc else 2
        return model


def graph_of(case, of_constant=False):
    operator, inputs, attributes = OPERATOR_CASES[case]
    graph = QonnxGraph(INPUTS.shape[1:], batch=len(INPUTS))
    source = INPUTS[0] if of_constant else graph.Identity(graph.input)
    result = getattr(graph, operator)(source, *inputs, domain=DOMAIN, **attributes)
    if of_constant:
        graph.Add(graph.input, result)
    return graph
