"""Write small ONNX graphs, and compare what bitspike and ONNX Runtime make of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import bitspike as bs


class Graph:
    """``graph.Relu(graph.input)`` adds a node; arrays among its inputs become initialisers."""

    input = "x"

    def __init__(self, sample, opset=17, batch="N", seed=0):
        self.sample, self.opset, self.batch = tuple(sample), opset, batch
        self.rng = np.random.default_rng(seed)
        self.nodes, self.initialisers = [], []

    def normal(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def __getattr__(self, operator):
        def add(*inputs, name=None, outputs=None, **attributes):
            outputs = outputs or [f"v{len(self.nodes)}"]
            name = f"{operator}{len(self.nodes)}" if name is None else name
            names = [self._named(value) for value in inputs]
            self.nodes.append(helper.make_node(operator, names, outputs, name, **attributes))
            return outputs[0]

        return add

    def _named(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.initialisers.append(numpy_helper.from_array(array, f"c{len(self.initialisers)}"))
        return self.initialisers[-1].name

    def model(self):
        """The last node gives the output."""
        source = helper.make_tensor_value_info("x", TensorProto.FLOAT, [self.batch, *self.sample])
        result = helper.make_tensor_value_info(self.nodes[-1].output[0], TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "test", [source], [result], self.initialisers)
        domains = {node.domain for node in self.nodes}
        opsets = [helper.make_opsetid(domain, 1 if domain else self.opset) for domain in domains]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def load(self, folder):
        onnx.save(self.model(), folder / "model.onnx")
        return bs.load(folder / "model.onnx")

    def check(self, folder):
        """Returns the network, once it is seen to agree with ONNX Runtime."""
        network = self.load(folder)
        inputs = self.normal(self.batch if isinstance(self.batch, int) else 5, *self.sample)
        assert_close(run(network, inputs), onnx_runtime(folder / "model.onnx", inputs))
        return network


def run(network, inputs):
    return bs.Simulator(network, bs.Float(), device="cpu").run(inputs).outputs


def onnx_runtime(path, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return session.run(None, {session.get_inputs()[0].name: inputs})[0]


def assert_close(got, expected):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5 * np.abs(expected).max())
