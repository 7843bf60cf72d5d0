#include "bitspike/bitstream/spike_coding.hpp"

#include "bitspike/bitstream/encode.hpp"
#include "bitspike/core/finite.hpp"
#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/rules/exp.h"
#include "bitspike/core/threads.hpp"

namespace bitspike::spikes {

using namespace detail;

namespace {

void require_samples(const Tensor<float>& values, i64 steps) {
  if (values.shape().empty()) fail("values must have shape (batch, ...), not ()");
  require_between("steps", steps, 1, max_length);
}

float positive_real(const char* what, double value) {
  const float real = finite_real(what, value);
  if (real <= 0) fail(what, " must be positive in float32, not ", value);
  return real;
}

/// Spike trains in the making, silent at first.
class Trains {
 public:
  Trains(const Shape& shape, i64 steps)
      : shape_(with_trailing_axis(shape, words_for(steps))),
        steps_(steps),
        words_(element_count(shape_)) {}

  void fire(i64 train, i64 step) {
    words_[train * shape_.back() + step / 64] |= u64{1} << (step % 64);
  }
  Streams finished() && { return {{Tensor(shape_, std::move(words_))}, steps_}; }

 private:
  Shape shape_;
  i64 steps_;
  std::vector<u64> words_;
};

}  // namespace

Streams rate(const Tensor<float>& values, i64 steps, const Device& device,
             const RateOptions& options) {
  require_samples(values, steps);
  const i64 samples = values.shape()[0];
  require_between("first_sample", options.first_sample, 0, (i64{1} << 32) - samples);
  return encode_samples(values, samples, options.first_sample, steps, options.generator,
                        Coding::Unipolar, device);
}

Streams latency(const Tensor<float>& values, i64 steps, const LatencyOptions& options) {
  const StandardFloatMode mode;
  require_samples(values, steps);
  if (!(options.threshold >= 0 && options.threshold < 1)) {
    fail("the threshold must be at least 0 and below 1, not ", options.threshold);
  }
  const float tau = options.tau ? positive_real("tau", *options.tau) : 0;
  const float threshold = options.tau
                              ? positive_real("with a tau, the threshold", options.threshold)
                              : static_cast<float>(options.threshold);
  require_in_range(values, Coding::Unipolar);

  Trains trains(values.shape(), steps);
  for (i64 i = 0; i < values.size(); ++i) {
    const float value = values[i];
    if (value <= threshold) continue;
    const float step = BS_RINT(options.tau ? tau * log_real(value / (value - threshold))
                                           : (1 - value) * static_cast<float>(steps - 1));
    if (step < static_cast<float>(steps)) trains.fire(i, static_cast<i64>(step));
  }
  return std::move(trains).finished();
}

Streams delta(const Tensor<float>& signal, double threshold, Reference reference) {
  const StandardFloatMode mode;
  Shape shape = signal.shape();
  if (shape.size() < 2)
    fail("the signal must have shape (batch, steps, ...), not ", shape_text(shape));
  const i64 steps = std::exchange(shape[1], 2);
  require_between("the signal's steps", steps, 1, max_length);
  const float least = positive_real("the threshold", threshold);
  require_finite("the signal", signal);

  const i64 elements = element_count({shape.begin() + 2, shape.end()});
  Trains trains(shape, steps);
  parallel_for(shape[0], [&](i64 sample) {
    // A tracking reference is held as a whole number of thresholds, so that no error builds up.
    const bool tracks = reference == Reference::Tracking;
    std::vector<float> held(elements);
    const float* value = signal.data() + sample * steps * elements;
    for (i64 step = 0; step < steps; ++step) {
      for (i64 i = 0; i < elements; ++i, ++value) {
        const float change = *value - (tracks ? held[i] * least : held[i]);
        const int sign = change >= least ? 1 : change <= -least ? -1 : 0;
        if (sign != 0) trains.fire((2 * sample + (sign + 1) / 2) * elements + i, step);
        held[i] = tracks ? held[i] + static_cast<float>(sign) : *value;
      }
    }
  });
  return std::move(trains).finished();
}

}  // namespace bitspike::spikes
