#include "bitspike/bitstream/counts.hpp"

#include <algorithm>

namespace bitspike::ops {

using namespace detail;

namespace {

void require_operands(const Streams& x, const Streams& w, std::size_t axes, const char* form) {
  if (x.shape().size() != axes || w.shape().size() != axes) {
    fail(form, ", but x has shape ", shape_text(x.shape()), " and w has ", shape_text(w.shape()));
  }
  if (x.length() != w.length()) {
    fail("x and w must have one length, not ", x.length(), " and ", w.length());
  }
}

Buffer transposed(const Backend& backend, Queue& queue, const Transpose& step, const Buffer& buffer,
                  i64 samples) {
  if (step.rows == 1 || step.columns == 1) return buffer;
  return backend.prepare(step)->run(queue, {{buffer}, samples});
}

Tensor<i64> count(const Streams& x, const Streams& w, const CountConv& step, Layout layout,
                  const Shape& result_shape, const Device& device) {
  const i64 samples = result_shape[0];
  if (samples == 0) return {result_shape, {}};
  const Convolution& shape = step.shape;
  const i64 stream_bytes = 8 * words_for(step.length);
  const Backend& backend = device.backend();
  const auto kernel = backend.prepare(step);
  const Streams resident_weights = w.to(device);
  const auto queue = backend.queue();
  const Buffer weights =
      transposed(backend, *queue, {shape.group_channels(), shape.taps(), stream_bytes},
                 resident_weights.buffer(), shape.filters);

  const auto run = [&](const Buffer& inputs, i64 rows) {
    const auto reordered = [&](const Transpose& how, const Buffer& buffer) {
      return layout == Layout::NHWC ? buffer : transposed(backend, *queue, how, buffer, rows);
    };
    const Buffer counts = kernel->run(
        *queue,
        {{reordered({shape.channels, shape.input_pixels(), stream_bytes}, inputs), weights}, rows});
    return Tensor<i64>::sharing(
        {rows, shape.outputs()},
        queue->download(reordered({shape.output_pixels(), shape.filters, 8}, counts)));
  };

  const bool resident = x.device().backend().memory_space() == backend.memory_space();
  if (resident && element_count(result_shape) <= max_layer_elements) {
    return run(x.buffer(), samples).reshaped(result_shape);
  }
  // The inputs or the counts need not fit on the device all at once.
  Cost cost = kernel->cost();
  cost.sample_bytes += 2 * (shape.inputs() * stream_bytes + output_bytes(step));
  const i64 chunk = backend.chunking(samples, cost).samples;
  const Tensor<u64> words = x.words();
  std::vector<i64> counts;
  counts.reserve(element_count(result_shape));
  for (i64 first = 0; first < samples; first += chunk) {
    const i64 rows = std::min(chunk, samples - first);
    const Tensor<i64> part = run(queue->upload(words.rows(first, rows)), rows);
    counts.insert(counts.end(), part.begin(), part.end());
  }
  return {result_shape, std::move(counts)};
}

}  // namespace

Tensor<i64> dense_counts(const Streams& x, const Streams& w, Gate gate, const Device& device) {
  require_operands(x, w, 2, "x must be (batch, inputs) and w (neurons, inputs)");
  if (x.shape()[1] != w.shape()[1]) {
    fail("x of shape ", shape_text(x.shape()), " has ", x.shape()[1], " inputs, but w of shape ",
         shape_text(w.shape()), " takes ", w.shape()[1]);
  }
  return count(x, w, {make_dense(w.shape()[1], w.shape()[0]), x.length(), gate}, Layout::NHWC,
               {x.shape()[0], w.shape()[0]}, device);
}

Tensor<i64> conv2d_counts(const Streams& x, const Streams& w, Gate gate, const Device& device,
                          const ConvOptions& options, Layout layout) {
  require_operands(x, w, 4, "x must be a batch of images and w (filters, channels, kh, kw)");
  const bool last = layout == Layout::NHWC;
  const Shape& in = x.shape();
  const Convolution shape = make_convolution(
      last ? Shape{in[3], in[1], in[2]} : without_leading_axis(in), w.shape(), options);
  const i64 rows = shape.rows.outputs;
  const i64 columns = shape.columns.outputs;
  return count(x, w, {shape, x.length(), gate}, layout,
               last ? Shape{in[0], rows, columns, shape.filters}
                    : Shape{in[0], shape.filters, rows, columns},
               device);
}

}  // namespace bitspike::ops
