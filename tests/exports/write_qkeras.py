"""QKeras models as qonnx 0.4 converts them, with its executor's answers.

Needs Python 3.11, tensorflow-cpu 2.14, qkeras 0.9 and tf2onnx 1.16. The converter leaves out a
quantiser of the input, so these have none.
"""

from pathlib import Path

import numpy as np
import onnx
import tensorflow as tf
from qkeras import QActivation, QConv2D, QDense, binary, quantized_bits, quantized_relu, ternary
from qonnx.converters import from_keras
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes
from tensorflow.keras import layers

FOLDER = Path(__file__).with_name("quantised")


def bits(count, integer=0):
    return quantized_bits(count, integer, alpha=1)


def cnn():
    return (8, 8, 2), [
        QConv2D(4, 3, padding="same", kernel_quantizer=bits(4), bias_quantizer=bits(8)),
        QActivation(quantized_relu(4, 2)),
        layers.MaxPooling2D(2),
        QConv2D(5, 3, kernel_quantizer=ternary(alpha=1, threshold=0.5), bias_quantizer=bits(6)),
        QActivation(quantized_relu(5, 4)),
        layers.Flatten(),
        QDense(3, kernel_quantizer=bits(5), bias_quantizer=bits(5)),
    ]


def one_bit():
    return (12,), [
        QDense(
            9,
            kernel_quantizer=binary(alpha=1),
            bias_quantizer=bits(4),
            activation="binary(alpha=1)",
        ),
        QDense(4, kernel_quantizer=binary(alpha=1), bias_quantizer=bits(4)),
    ]


for make in cnn, one_bit:
    rng = np.random.default_rng(0)
    shape, chain = make()
    values = source = tf.keras.Input(shape)
    for layer in chain:
        values = layer(values)
    keras = tf.keras.Model(source, values)
    keras.set_weights([rng.uniform(-1, 1, each.shape) for each in keras.get_weights()])
    proto, _ = from_keras(keras, make.__name__, opset=13)
    path = FOLDER / f"qkeras_{make.__name__}.onnx"
    onnx.save(proto, path)
    model = ModelWrapper(proto).transform(InferShapes())
    inputs = rng.normal(size=(8, *shape)).astype(np.float32)
    given, wanted = model.graph.input[0].name, model.graph.output[0].name
    outputs = np.concatenate([execute_onnx(model, {given: row[None]})[wanted] for row in inputs])
    print(path.name, "differs from QKeras by", np.abs(outputs - keras(inputs)).max())
    np.savez_compressed(path.with_suffix(".npz"), inputs=inputs, outputs=outputs)
