"""Attention, from ONNX against ONNX Runtime and from modules against PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn

import bitspike as bs
from onnx_graphs import Graph, assert_close, run

BATCHES = pytest.mark.parametrize("batch", ["N", 1, 2])


@BATCHES
def test_heads_can_share_an_axis_with_the_batch(tmp_path, batch):
    """As in nn.MultiheadAttention."""
    g = Graph((5, 6), batch=batch)
    tokens = g.Transpose("x", perm=[1, 0, 2])
    packed = g.Add(g.MatMul(tokens, g.normal(6, 18)), g.normal(18))
    g.Split(packed, [6, 6, 6], axis=-1, outputs=["q", "k", "v"])
    q, k, v = (g.Transpose(g.Reshape(each, [5, -1, 3]), perm=[1, 0, 2]) for each in "qkv")
    scores = g.MatMul(g.Mul(q, 0.1), g.Transpose(k, perm=[0, 2, 1]))
    mixed = g.MatMul(g.Softmax(g.Add(scores, g.normal(5, 5)), axis=-1), v)
    rows = g.Gemm(g.Reshape(g.Transpose(mixed, perm=[1, 0, 2]), [-1, 6]), g.normal(6, 6))
    total = g.LayerNormalization(g.Add(g.Reshape(rows, [5, -1, 6]), tokens), g.normal(6))
    g.Gather(g.Slice(total, [1], [4], [0]), 2, axis=0)
    g.check(tmp_path)


@BATCHES
@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.MatMul("x", g.Transpose("x", perm=[0, 1, 3, 2])),
        lambda g: g.MatMul("x", g.Reshape(g.Gather("x", 1, axis=1), [-1, 1, 4, 3])),
        lambda g: g.Einsum("x", g.Tanh("x"), equation="bhid,bhjd->bjhi"),
        lambda g: g.Einsum("x", g.Gather("x", 0, axis=1), equation="b h i d, b i d -> b h"),
    ],
)
def test_products_agree_with_onnx_runtime(tmp_path, batch, build):
    g = Graph((2, 3, 4), batch=batch)
    build(g)
    g.check(tmp_path)


@BATCHES
@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.MatMul(g.normal(5, 3), "x"),
        lambda g: g.MatMul(g.normal(2, 5, 3), "x"),
        lambda g: g.MatMul("x", g.normal(1, 1, 4, 5)),
        lambda g: g.MatMul("x", g.normal(1, 2, 4, 1)),
        lambda g: g.MatMul(g.Slice("x", [1], [2], [1]), g.normal(3, 4, 5)),
        lambda g: g.MatMul(g.Expand(g.normal(2, 3, 4), g.Shape("x")), swapped(g, "x", 2, 3)),
        lambda g: swapped(g, g.MatMul(swapped(g, "x", 0, 1), g.normal(2, 1, 4, 5)), 0, 1),
    ],
)
def test_a_constant_can_be_on_either_side_and_have_a_matrix_for_each_head(tmp_path, batch, build):
    g = Graph((2, 3, 4), batch=batch)
    build(g)
    layers = g.check(tmp_path).layers.values()
    assert sum(isinstance(layer, bs.ConvLayer) for layer in layers) == 1


def swapped(g, value, first, second):
    axes = np.arange(4)
    axes[[first, second]] = second, first
    return g.Transpose(value, perm=axes.tolist())


@BATCHES
@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: g.Selu(g.Celu(g.Elu(g.HardSwish(g.HardSigmoid(g.PRelu(x, g.normal(4))))))),
        lambda g, x: g.Concat(x, g.Expand(g.normal(2, 1, 3, 4), g.Shape(x)), g.Tanh(x), axis=0),
        lambda g, x: g.Mul(x, g.Expand(g.normal(2, 1, 3, 4), g.Shape(x))),
        lambda g, x: g.Where(g.Expand(g.normal(2, 1, 3, 1) > 0, g.Shape(x)), x, 2.0),
        lambda g, x: g.Tile(x, [2, 1, 1, 3]),
    ],
)
def test_tokens_can_come_before_the_batch(tmp_path, batch, build):
    g = Graph((2, 3, 4), batch=batch)
    swapped(g, build(g, swapped(g, "x", 0, 1)), 0, 1)
    g.check(tmp_path)


@BATCHES
def test_a_batch_norm_over_all_tokens_follows_its_dense_layer(tmp_path, batch):
    g = Graph((5, 6), batch=batch)
    rows = g.Reshape(g.MatMul("x", g.normal(6, 4), name="dense"), [-1, 4])
    rows = g.BatchNormalization(rows, *g.normal(3, 4), g.normal(4) ** 2, name="norm")
    g.Reshape(rows, [-1, 5, 4])
    assert ("dense", "norm") in g.check(tmp_path).edges


def test_positions_may_differ_between_samples_only_by_rounding(tmp_path):
    def graph(difference):
        g = Graph((3, 4), batch=2)
        positions = g.normal(3, 4)
        positions[0, 0] = -1e9
        g.Tanh(g.Add("x", np.stack([positions, positions + np.float32(difference)])))
        return g

    graph(3e-7).check(tmp_path)
    with pytest.raises(ValueError, match="differs from sample to sample"):
        graph(1e-4).load(tmp_path)


def test_a_refusal_does_not_blame_the_nodes_behind_it(tmp_path):
    g = Graph((2, 3, 4))
    rows = g.Softplus(g.Reshape("x", [-1, 3, 4]))
    g.Reshape(g.Relu(rows), [-1, 24])
    with pytest.raises(ValueError, match="1 of its nodes"):
        g.load(tmp_path)


def test_a_causal_mask_needs_no_guard_against_nan(tmp_path):
    def graph(diagonal):
        g = Graph((4, 4))
        mask = np.triu(np.full((4, 4), -np.inf, np.float32), diagonal) + g.normal(4)
        shares = g.Softmax(g.Add(g.MatMul("x", "x"), mask), axis=-1)
        g.MatMul(g.Where(g.IsNaN(shares), 0.0, shares), "x")
        return g

    graph(1).check(tmp_path)
    with pytest.raises(ValueError, match="masks a whole row"):
        graph(0).load(tmp_path)


def test_two_masks_may_not_close_a_row_together(tmp_path):
    def graph(padded):
        g = Graph((4, 4))
        causal = np.triu(np.full((4, 4), -np.inf, np.float32), 1)
        padding = np.where(np.arange(4) == padded, -np.inf, 0).astype(np.float32)
        halved = g.Add(g.Mul(g.Add(g.MatMul("x", "x"), causal), 0.5), 0.25)
        scores = g.Add(g.Add("x", halved), padding)
        shares = g.Softmax(scores, axis=-1)
        g.MatMul(g.Where(g.IsNaN(shares), 0.0, shares), "x")
        return g

    graph(3).check(tmp_path)
    with pytest.raises(ValueError, match="masks a whole row"):
        graph(0).load(tmp_path)


def turned(g):
    return g.Transpose("x", perm=[1, 0, 2])


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g: g.MatMul(turned(g), g.Transpose("x", perm=[1, 2, 0])), "different places"),
        (lambda g: g.MatMul(turned(g), turned(g)), "different samples"),
        (lambda g: g.Einsum("x", "x", equation="aij,bij->ab"), "different samples"),
        (lambda g: g.Einsum("x", "x", equation="bii,bij->bj"), "matrix product"),
        (lambda g: g.Add(turned(g), "x"), "different places"),
        (lambda g: g.Add(turned(g), g.normal(2, 1)), "along the batch axis"),
        (lambda g: g.Concat(turned(g), turned(g), axis=1), "along the batch axis"),
        (lambda g: g.MatMul("x", g.normal(2, 2, 2)), "differs along the batch axis"),
        (lambda g: g.Tile("x", [2, 1, 1]), "along the batch axis"),
        (lambda g: g.Softmax(turned(g), axis=1), "along the batch axis"),
        (lambda g: g.Softmax(g.Reshape("x", [-1, 2]), axis=0), "along the batch axis"),
        (lambda g: g.Slice(turned(g), [0], [1], [1]), "along the batch axis"),
        (lambda g: g.ReduceMean(turned(g), axes=[1]), "along the batch axis"),
        (lambda g: g.LayerNormalization(turned(g), g.normal(2), axis=0), "along the batch axis"),
        (lambda g: g.MatMul(g.Transpose("x", perm=[1, 2, 0]), g.normal(2, 2)), "over the samples"),
    ],
)
def test_nothing_may_mix_samples(tmp_path, build, reason):
    g = Graph((2, 2), batch=2)
    build(g)
    with pytest.raises(ValueError, match=reason):
        g.load(tmp_path)


class SmallVit(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 12, 4, stride=4)
        self.token = nn.Parameter(torch.randn(1, 1, 12))
        self.block = nn.TransformerEncoderLayer(
            12, 3, 20, 0, "gelu", batch_first=True, norm_first=True
        )
        self.head = nn.Linear(12, 4)

    def forward(self, images):
        tokens = self.patches(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.token.expand(len(images), -1, -1), tokens], 1)
        return self.head(self.block(tokens)[:, 0])


def test_a_vision_transformer_agrees_with_pytorch():
    torch.manual_seed(0)
    module, images = SmallVit().eval(), torch.randn(3, 3, 8, 12)
    network = bs.from_torch(module, images[:2])
    assert_close(run(network, images.numpy()), module(images).detach().numpy())
    # Dense layers read the tokens where they lie.
    layers = network.layers
    for name in "block.linear1", "block.linear2":
        [source] = (source for source, target in network.edges if target == name)
        assert isinstance(layers[source], bs.ElementwiseLayer | bs.GeluLayer)
    assert np.shape(layers["block.linear1"].weights) == (20, 12, 1, 1)


class Decoder(nn.Module):
    """With a causal mask, cross-attention, and a pool by learnt queries that leaves keys out."""

    def __init__(self):
        super().__init__()
        self.block = nn.TransformerDecoderLayer(8, 2, 12, batch_first=True)
        self.pool = nn.MultiheadAttention(8, 2, batch_first=True, add_bias_kv=True)
        self.queries = nn.Parameter(torch.randn(1, 3, 8))
        self.register_buffer("causal", nn.Transformer.generate_square_subsequent_mask(5))
        self.register_buffer("left_out", torch.tensor([[False, True, False, False, True]]))

    def forward(self, x):
        tokens = self.block(x, x[:, :3], tgt_mask=self.causal, tgt_is_causal=True)
        queries, left_out = self.queries.expand(len(x), -1, -1), self.left_out.expand(len(x), -1)
        return queries + self.pool(queries, tokens, tokens, key_padding_mask=left_out)[0]


@pytest.mark.parametrize("batch", [1, 2])
def test_cross_attention_and_masks_agree_with_pytorch(batch):
    torch.manual_seed(0)
    module, tokens = Decoder().eval(), torch.randn(3, 5, 8)
    network = bs.from_torch(module, tokens[:batch])
    assert_close(run(network, tokens.numpy()), module(tokens).detach().numpy())
