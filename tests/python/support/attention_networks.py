"""Small networks with products of two computed values."""

import math

import numpy as np

import bitspike as bs


def product_of(first, second):
    """Its input is the elements of both operands, in a row. The product is named "product"."""
    sizes = math.prod(first), math.prod(second)
    layers = {
        "first row": bs.GatherLayer(np.arange(sizes[0])),
        "first": bs.ReshapeLayer(first),
        "second row": bs.GatherLayer(sizes[0] + np.arange(sizes[1])),
        "second": bs.ReshapeLayer(second),
        "product": bs.MatMulLayer(),
    }
    edges = [
        edge
        for side in ("first", "second")
        for edge in (("input", f"{side} row"), (f"{side} row", side), (side, "product"))
    ]
    return bs.Network(layers, (sum(sizes),), edges=edges)


def in_a_row(first, second):
    return np.concatenate([each.reshape(len(each), -1) for each in (first, second)], 1)


def attention(rng, features=6, tokens=5, heads=2):
    """One block and a dense layer, over (features, 1, tokens)."""
    layers = {
        "norm": bs.LayerNormLayer(0),
        "scale": bs.ElementwiseLayer("multiply", np.geomspace(0.1, 3, features)[:, None, None]),
        "shift": bs.ElementwiseLayer("add", rng.normal(0, 0.1, (features, 1, 1))),
    }
    edges = [("input", "norm"), ("norm", "scale"), ("scale", "shift")]
    for name in "qkv":
        weights = rng.normal(0, 0.3, (features, features, 1, 1)) / layers["scale"].constant
        layers[name] = bs.ConvLayer(weights, rng.normal(0, 0.1, features))
        layers[f"{name} heads"] = bs.ReshapeLayer((heads, features // heads, tokens))
        edges += [("shift", name), (name, f"{name} heads")]
    layers |= {
        "keys": bs.TransposeLayer((0, 2, 1)),
        "scores": bs.MatMulLayer(),
        "shares": bs.SoftmaxLayer(1),
        "mixed": bs.MatMulLayer(),
        "flat": bs.FlattenLayer(),
        "out": bs.DenseLayer(rng.normal(size=(4, features * tokens))),
    }
    edges += [("k heads", "keys"), ("keys", "scores"), ("q heads", "scores"), ("scores", "shares")]
    edges += [("v heads", "mixed"), ("shares", "mixed"), ("mixed", "flat"), ("flat", "out")]
    return bs.Network(layers, (features, 1, tokens), edges=edges)
