#include <algorithm>

#include "bitspike/bitstream/wiring.hpp"
#include "bitspike/ops/call.hpp"
#include "bitspike/ops/ops.hpp"

namespace bitspike::ops {

using namespace detail;

namespace {

std::shared_ptr<const Kernel> adder_kernel(const Streams& w, const Convolution& shape, Gate gate,
                                           const Adder& adder, const Device& device) {
  Fields settings{
      {{"gate", i64{gate == Gate::Xnor}}, {"length", w.length()}, {"groups", i64{shape.groups}}}};
  for (const Axis* axis : {&shape.rows, &shape.columns}) {
    settings.values[axis == &shape.rows ? "rows" : "columns"] =
        Shape{axis->size, axis->stride, axis->dilation, axis->pad_before, axis->pad_after};
  }
  settings.values["options"] = describe(adder);
  add_fields(adder, settings);
  return packed(w).kernel(device, settings, [&]() -> Step {
    const Coding coding = gate == Gate::Xnor ? Coding::Bipolar : Coding::Unipolar;
    const auto weights = [words = w.words(), shape] { return wired_order(words, shape, 1); };
    return wire({shape, w.length(), coding, 1, weights, false, adder}).step;
  });
}

Tensor<i64> count(const Streams& x, const Streams& w, const ImageConvolution& convolution,
                  Gate gate, const Adder& adder, const Device& device) {
  validate(adder);
  if (saturates(adder) && !std::holds_alternative<adders::Tree>(adder) &&
      !std::holds_alternative<adders::Or>(adder)) {
    fail("the adder ", describe(adder), " can saturate, which only a layer in a Simulator reports");
  }
  if (x.length() != w.length()) {
    fail("x and w must have one length, not ", x.length(), " and ", w.length());
  }
  const auto& [shape, result, layout] = convolution;
  const i64 samples = result[0];
  if (samples == 0) return {result, {}};
  const i64 stream_bytes = 8 * words_for(x.length());
  const Backend& backend = device.backend();
  const bool exact = counts_exactly(adder);
  const std::shared_ptr<const Kernel> kernel =
      exact ? backend.prepare(CountConv{shape, x.length(), gate})
            : adder_kernel(w, shape, gate, adder, device);
  Call call(device);
  const Buffer weights = exact
                             ? call.transposed({shape.group_channels(), shape.taps(), stream_bytes},
                                               call.operand(packed(w)), shape.filters)
                             : Buffer{};
  const auto run = [&](const Buffer& inputs, i64 rows) -> Tensor<i64> {
    const Shape made{rows, convolution.shape.outputs()};
    const HostBytes counts = call.queue().download(convolution.run(
        call, *kernel, {exact ? std::vector{inputs, weights} : std::vector{inputs}, rows}));
    if (exact) return Tensor<i64>::sharing(made, counts);
    const auto narrow = Tensor<i32>::sharing(made, counts);
    return {made, {narrow.begin(), narrow.end()}};
  };

  const bool resident = x.device().backend().memory_space() == backend.memory_space();
  if (resident && element_count(result) <= max_layer_elements) {
    return run(packed(x).buffer(), samples).reshaped(result);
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

Tensor<i64> dense_counts(const Streams& x, const Streams& w, Gate gate, const Device& device,
                         const Adder& adder) {
  if (x.shape().size() != 2 || w.shape().size() != 2) {
    fail("x must be (batch, inputs) and w (neurons, inputs), but x has shape ",
         shape_text(x.shape()), " and w has ", shape_text(w.shape()));
  }
  if (x.shape()[1] != w.shape()[1]) {
    fail("x of shape ", shape_text(x.shape()), " has ", x.shape()[1], " inputs, but w of shape ",
         shape_text(w.shape()), " takes ", w.shape()[1]);
  }
  return count(x, w, {make_dense(w.shape()[1], w.shape()[0]), x.shape()[0]}, gate, adder, device);
}

Tensor<i64> conv2d_counts(const Streams& x, const Streams& w, Gate gate, const Device& device,
                          const ConvOptions& options, Layout layout, const Adder& adder) {
  return count(x, w, {x.shape(), w.shape(), options, layout}, gate, adder, device);
}

}  // namespace bitspike::ops
