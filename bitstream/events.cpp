#include "bitspike/bitstream/events.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/steps/source.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::spikes {

using namespace detail;

namespace {

constexpr double most_counts = 0x1p31;

/// Past 2^53, a double no longer holds every whole number.
bool is_time(double t) { return std::abs(t) < 0x1p53; }

void require_field(const char* name, const std::optional<Tensor<i64>>& field, i64 events, i64 size,
                   bool any_one_value = false) {
  if (!field) {
    if (size > 1) fail("it has no ", name, ", but the sensor has ", size, " values of it");
    return;
  }
  if (field->shape() != Shape{events}) {
    fail("for ", events, " times, ", name, " must have shape ", shape_text({events}), ", not ",
         shape_text(field->shape()));
  }
  const i64 low = any_one_value && events > 0 ? (*field)[0] : 0;
  const i64 high = low + (size - 1);
  const i64* wrong = std::ranges::find_if(*field, [&](i64 at) { return at < low || at > high; });
  if (wrong == field->end()) return;
  fail("event ", wrong - field->begin(), " has ", name, " = ", *wrong,
       any_one_value ? text(" and event 0 has ", low, ", but the sensor has one polarity")
                     : text(", outside the sensor's 0 to ", high));
}

void require_events(const Events& events, const Sensor& sensor, std::optional<double> start) {
  const Tensor<double>& times = events.t;
  if (times.shape().size() != 1)
    fail("t must have one axis, not shape ", shape_text(times.shape()));
  require_field("x", events.x, times.size(), sensor.width);
  require_field("y", events.y, times.size(), sensor.height);
  require_field("p", events.p, times.size(), sensor.polarities, sensor.polarities == 1);
  for (i64 i = 0; i < times.size(); ++i) {
    if (is_time(times[i]) && times[i] >= start.value_or(times[i])) continue;
    fail(std::setprecision(16), "event ", i, " has t = ", times[i],
         is_time(times[i]) ? ", before the start" : ", but times must be below 2^53 in magnitude");
  }
}

/// How far from what was meant a time can be, after a few roundings. Whole numbers are exact.
double rounding_of(double time) { return time == std::floor(time) ? 0 : std::abs(time) * 0x1p-51; }

/// The steps of one recording, as doubles, since they may be past any integer.
struct Clock {
  double start, dt;
  double duration = 0;

  /// A time within rounding of a step's beginning is in that step, though 0.3 / 0.1 is below 3.
  double step_of(double t) const {
    const double steps = (t - start) / dt;
    const double next = std::ceil(steps);
    const double rounding = rounding_of(t) + rounding_of(start) + steps * rounding_of(dt);
    return (next - steps) * dt <= rounding ? next : std::floor(steps);
  }
};

Clock clock_of(const Tensor<double>& times, double dt, const BinOptions& options) {
  if (times.size() == 0) return {0, dt};
  const auto [earliest, latest] = std::ranges::minmax(times);
  Clock clock{options.start.value_or(earliest), dt};
  clock.duration = clock.step_of(latest) + 1;
  if (options.max_steps)
    clock.duration = std::min(clock.duration, static_cast<double>(*options.max_steps));
  return clock;
}

void count_events(const Events& events, const Sensor& sensor, const Clock& clock, float* counts) {
  for (i64 i = 0; i < events.t.size(); ++i) {
    const double step = clock.step_of(events.t[i]);
    if (step >= clock.duration) continue;
    const i64 p = events.p && sensor.polarities > 1 ? (*events.p)[i] : 0;
    const i64 y = events.y ? (*events.y)[i] : 0;
    const i64 plane = static_cast<i64>(step) * sensor.polarities + p;
    float& count = counts[(plane * sensor.height + y) * sensor.width + events.x[i]];
    if (count == 0x1p24F)
      fail("over 2^24 events, which float32 cannot count, share a pixel and a step");
    ++count;
  }
}

}  // namespace

Frames bin_events(const std::vector<Events>& recordings, const Sensor& sensor, double dt,
                  const BinOptions& options) {
  const StandardFloatMode mode;
  require_between("the sensor's width", sensor.width, 1, max_layer_elements);
  require_between("the sensor's height", sensor.height, 1, max_layer_elements);
  require_between("the sensor's polarities", sensor.polarities, 1, max_layer_elements);
  const i64 frame = element_count({sensor.polarities, sensor.height, sensor.width});
  if (!(dt > 0 && std::isfinite(dt))) fail("dt must be positive and finite, not ", dt);
  if (options.start && !is_time(*options.start)) {
    fail("the start must be below 2^53 in magnitude, not ", *options.start);
  }
  if (options.max_steps) require_between("max_steps", *options.max_steps, 1, max_length);

  const i64 batch = std::ssize(recordings);
  std::vector<Clock> clocks;
  std::vector<i64> durations;
  for (i64 at = 0; at < batch; ++at) {
    explained(text("recording ", at),
              [&] { require_events(recordings[at], sensor, options.start); });
    const double steps = clocks.emplace_back(clock_of(recordings[at].t, dt, options)).duration;
    if (steps * static_cast<double>(batch) * static_cast<double>(frame) > most_counts) {
      fail("recording ", at, " lasts ", steps, " steps, so the batch would hold over 2^31 counts; ",
           "give fewer recordings, a longer dt (in the unit of t) or max_steps");
    }
    durations.push_back(static_cast<i64>(steps));
  }

  const i64 steps = batch == 0 ? 0 : std::ranges::max(durations);
  std::vector<float> counts(batch * steps * frame);
  parallel_for(batch, [&](i64 at) {
    count_events(recordings[at], sensor, clocks[at], counts.data() + at * steps * frame);
  });
  return {{{batch, steps, sensor.polarities, sensor.height, sensor.width}, std::move(counts)},
          {{batch}, std::move(durations)}};
}

}  // namespace bitspike::spikes
