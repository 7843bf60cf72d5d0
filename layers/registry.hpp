// Every kind of layer.
#pragma once

#include "bitspike/layers/activations.hpp"
#include "bitspike/layers/batch_norm.hpp"
#include "bitspike/layers/conv.hpp"
#include "bitspike/layers/delay.hpp"
#include "bitspike/layers/dense.hpp"
#include "bitspike/layers/elementwise.hpp"
#include "bitspike/layers/layer_norm.hpp"
#include "bitspike/layers/lif.hpp"
#include "bitspike/layers/matmul.hpp"
#include "bitspike/layers/neuron.hpp"
#include "bitspike/layers/pool.hpp"
#include "bitspike/layers/quantise.hpp"
#include "bitspike/layers/rearrange.hpp"
#include "bitspike/layers/resample.hpp"
#include "bitspike/layers/sequence.hpp"

namespace bitspike::detail {

template <class... Kinds>
struct LayerList {};

using AllLayers =
    LayerList<AvgPoolLayer, BatchNormLayer, CausalConvLayer, ClipLayer, ConcatLayer, ConvLayer,
              DelayLayer, DenseLayer, ElementwiseLayer, EluLayer, ErfLayer, FlattenLayer,
              GatedDeltaLayer, GatherLayer, GeluLayer, HardSigmoidLayer, HardSwishLayer,
              LayerNormLayer, LeakyReluLayer, LifLayer, MatMulLayer, MaxPoolLayer, MeanLayer,
              NeuronLayer, PadLayer, QuantiseLayer, ReluLayer, ResampleLayer, ReshapeLayer,
              SigmoidLayer, SoftmaxLayer, SqrtLayer, SumPoolLayer, TanhLayer, TransposeLayer>;

}  // namespace bitspike::detail
