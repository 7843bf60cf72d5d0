#include "bitspike/ops/counts.hpp"

#include <algorithm>

#include "bitspike/ops/call.hpp"

namespace bitspike::ops {

using namespace detail;

namespace {

Tensor<i64> count(const Streams& x, const Streams& w, const ImageConvolution& convolution,
                  Gate gate, const Device& device) {
  if (x.length() != w.length()) {
    fail("x and w must have one length, not ", x.length(), " and ", w.length());
  }
  const auto& [shape, result, layout] = convolution;
  const i64 samples = result[0];
  if (samples == 0) return {result, {}};
  const i64 stream_bytes = 8 * words_for(x.length());
  const Backend& backend = device.backend();
  const auto kernel = backend.prepare(CountConv{shape, x.length(), gate});
  Call call(device);
  const Buffer weights = call.transposed({shape.group_channels(), shape.taps(), stream_bytes},
                                         call.operand(w.packed()), shape.filters);
  const auto run = [&](const Buffer& inputs, i64 rows) {
    const Buffer counts = convolution.run(call, *kernel, {{inputs, weights}, rows});
    return Tensor<i64>::sharing({rows, convolution.shape.outputs()}, call.queue().download(counts));
  };

  const bool resident = x.device().backend().memory_space() == backend.memory_space();
  if (resident && element_count(result) <= max_layer_elements) {
    return run(x.packed().buffer(), samples).reshaped(result);
  }
  // The inputs or the counts need not fit on the device all at once.
  Cost cost = kernel->cost();
  cost.sample_bytes += 2 * (shape.inputs() * stream_bytes + 8 * shape.outputs());
  const i64 chunk = backend.chunking(samples, cost).samples;
  const Tensor<u64> words = x.words();
  std::vector<i64> counts;
  counts.reserve(element_count(result));
  for (i64 first = 0; first < samples; first += chunk) {
    const i64 rows = std::min(chunk, samples - first);
    const Tensor<i64> part = run(call.queue().upload(words.rows(first, rows)), rows);
    counts.insert(counts.end(), part.begin(), part.end());
  }
  return {result, std::move(counts)};
}

}  // namespace

Tensor<i64> dense_counts(const Streams& x, const Streams& w, Gate gate, const Device& device) {
  if (x.shape().size() != 2 || w.shape().size() != 2) {
    fail("x must be (batch, inputs) and w (neurons, inputs), but x has shape ",
         shape_text(x.shape()), " and w has ", shape_text(w.shape()));
  }
  if (x.shape()[1] != w.shape()[1]) {
    fail("x of shape ", shape_text(x.shape()), " has ", x.shape()[1], " inputs, but w of shape ",
         shape_text(w.shape()), " takes ", w.shape()[1]);
  }
  return count(x, w, {make_dense(w.shape()[1], w.shape()[0]), x.shape()[0]}, gate, device);
}

Tensor<i64> conv2d_counts(const Streams& x, const Streams& w, Gate gate, const Device& device,
                          const ConvOptions& options, Layout layout) {
  return count(x, w, {x.shape(), w.shape(), options, layout}, gate, device);
}

}  // namespace bitspike::ops
