"""Export small Keras models with tf2onnx."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers


def images():
    source = keras.Input((10, 9, 3))
    x = layers.Conv2D(4, 3, padding="same")(layers.Rescaling(0.5, -0.1)(source))
    skip = layers.ReLU(6.0)(layers.BatchNormalization()(x))
    x = layers.LeakyReLU(0.2)(layers.DepthwiseConv2D(3, padding="same")(skip))
    x = layers.BatchNormalization()(x) + skip
    x *= layers.Conv2D(4, 1, activation="sigmoid")(layers.GlobalAvgPool2D(keepdims=True)(x))
    x = layers.ZeroPadding2D(((0, 1), (1, 0)))(x)
    x = layers.Concatenate()([layers.MaxPool2D()(x), layers.AvgPool2D(2)(x)])
    x = layers.Conv2D(3, 2, strides=2, padding="same", activation="tanh")(x)
    x = layers.Dropout(0.2)(layers.Flatten()(x))
    return keras.Model(source, layers.Dense(4, activation="softmax")(x))


def sequence():
    source = keras.Input((12, 2))
    x = layers.MaxPool1D()(layers.Conv1D(3, 3, padding="causal", activation="relu")(source))
    x = layers.Dense(3)(layers.Conv1D(4, 2, activation="swish")(x))
    x = layers.BatchNormalization()(layers.GlobalMaxPool1D()(x) - layers.GlobalAvgPool1D()(x))
    return keras.Model(source, layers.Dense(2, activation="log_softmax")(x))


def lenet():
    source = keras.Input((12, 12, 1))
    x = layers.MaxPool2D()(layers.Conv2D(3, 3, activation="relu")(source))
    x = layers.MaxPool2D()(layers.Conv2D(4, 2, activation="relu")(x))
    return keras.Model(source, layers.Dense(3)(layers.Flatten()(x)))


def export(build, opset):
    keras.utils.set_random_seed(1)
    model, rng = build(), np.random.default_rng(1)
    for values in (values for values in model.weights if len(values.shape) == 1):
        values.assign_add(rng.uniform(-0.3, 0.3, values.shape))
    tf2onnx.convert.from_function(
        tf.function(lambda x: model(x, training=False)),
        [tf.TensorSpec(model.input_shape, name="x")],
        opset=opset,
        output_path=str(Path(__file__).with_name(f"keras_{build.__name__}_opset{opset}.onnx")),
    )


for case in [(images, 9), (images, 18), (sequence, 13), (lenet, 15)]:
    export(*case)
