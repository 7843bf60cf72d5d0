#include <algorithm>
#include <cstring>

#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/backends.hpp"
#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu {
namespace {

using scalar::EncodedConv;
using scalar::WeightedGates;

// What each step is kept as.
template <class Which>
Which prepared(const Which& step) {
  return step;
}
EncodedConv prepared(const StochasticConv& step) { return EncodedConv(step); }
WeightedGates prepared(const GateConv& step) { return WeightedGates(step); }

template <class Prepared>
Cost cost_of(const Prepared& /*step*/) {
  return {};
}

Cost cost_of(const EncodedConv& step) {
  const i64 words = step.input_source.words();
  const i64 word_products = step.shape.outputs() * step.shape.fan_in() * words;
  return {.sample_bytes = 8 * words * step.shape.inputs(),
          .sample_seconds = 2e-9 * static_cast<double>(word_products)};
}

Cost cost_of(const WeightedGates& step) {
  const i64 bits = step.shape.outputs() * step.shape.fan_in() * step.length;
  return {.sample_seconds = 5e-10 * static_cast<double>(bits)};
}

template <class Prepared>
class ScalarKernel final : public Kernel {
 public:
  template <class Which>
  explicit ScalarKernel(const Which& step)
      : step_(prepared(step)),
        rails_(made_rails(step)),
        sample_bytes_(rails_ ? 0 : output_bytes(step)),
        state_bytes_(state_bytes(step)) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate_host(rails_ ? rails_->bytes(batch.sequences(), batch.steps)
                                         : batch.samples * sample_bytes_);
    std::vector<Buffer> slots(state_bytes_.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (state_bytes_[i] == 0) continue;
      slots[i] = allocate_host(batch.sequences() * state_bytes_[i]);
      std::memcpy(slots[i].handle.get(), batch.state[i].handle.get(), slots[i].bytes);
    }
    parallel_for(batch.sequences(), [&](i64 sequence) {
      for (i64 row = sequence * batch.steps; row < (sequence + 1) * batch.steps; ++row) {
        scalar::execute_step(step_,
                             {batch, row, elements<char>(result) + row * sample_bytes_, slots});
      }
    });
    std::ranges::copy(slots, batch.state);
    return result;
  }

  Cost cost() const override { return cost_of(step_); }

 private:
  Prepared step_;
  std::optional<Rails> rails_;  ///< of which each sample is given the whole batch's
  i64 sample_bytes_;
  std::vector<i64> state_bytes_;
};

class ScalarBackend final : public HostBackend {
 public:
  std::string name() const override { return "cpu:scalar"; }
  std::string description() const override { return "plain loops, the specification"; }

 private:
  std::unique_ptr<Kernel> kernel_for(const Step& step) const override {
    return std::visit(
        []<class Which>(const Which& which) -> std::unique_ptr<Kernel> {
          return std::make_unique<ScalarKernel<decltype(prepared(which))>>(which);
        },
        step);
  }
};

}  // namespace

const Backend& scalar_backend() {
  static const ScalarBackend backend;
  return backend;
}

}  // namespace bitspike::detail::cpu
