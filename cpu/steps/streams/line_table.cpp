#include "bitspike/cpu/steps/streams/line_table.hpp"

#include <numeric>

#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {

LineLayout::LineLayout(const Isa& isa, const GateConv& step)
    : shape_(step.shape),
      paired_(step.counter_adder.has_value()),
      complemented_(step.inputs == GateConv::Inputs::complemented),
      lanes_(isa.lanes),
      streams_(i64{shape_.group_channels()} * step.rails()),
      cycles_(round_up(step.length, span_cycles)),
      taps_(shape_.taps()) {
  std::iota(taps_.begin(), taps_.end(), 0);
  std::ranges::sort(taps_, {}, [&](i32 tap) { return std::pair(phase_of(tap), tap); });
}

i64 LineLayout::phase_of(i64 tap) const {
  const auto along = [](const Axis& axis, i64 own) { return own * axis.dilation % axis.stride; };
  return along(shape_.rows, tap / shape_.columns.kernel) * shape_.columns.stride +
         along(shape_.columns, tap % shape_.columns.kernel);
}

Range LineLayout::units_of(Range bands) const {
  const i64 first = bands.first * line_units();
  return {first, std::min(bands.end() * line_units(), units()) - first};
}

Range LineLayout::strips_of(Range bands) const {
  return {bands.first * shape_.taps(),
          ceil_div(units_of(bands).count * shape_.taps(), line_units())};
}

std::vector<LineTarget> LineLayout::targets(i64 strip) const {
  const Range units = units_of({strip / shape_.taps(), 1});
  const i64 first = strip % shape_.taps() * line_units();
  std::vector<LineTarget> found;
  for (i64 i = first; i < std::min(first + line_units(), units.count * shape_.taps()); ++i) {
    found.push_back(
        {taps_[i / units.count], static_cast<i32>((units.first + i % units.count) * lanes_)});
  }
  return found;
}

i64 LineLayout::visits(i64 strip) const {
  const std::vector<LineTarget> all = targets(strip);
  i64 taps = 1, phases = 1;
  for (std::size_t i = 1; i < all.size(); ++i) {
    taps += all[i].tap != all[i - 1].tap ? 1 : 0;
    phases += phase_of(all[i].tap) != phase_of(all[i - 1].tap) ? 1 : 0;
  }
  const auto of_phase = [](const Axis& axis) { return ceil_div(axis.size, axis.stride); };
  return std::min(taps * shape_.output_pixels(),
                  phases * of_phase(shape_.rows) * of_phase(shape_.columns));
}

Buffer make_line_table(const Isa& isa, const GateConv& step, WeightOrigin origin,
                       const LineLayout& layout) {
  const GateWeights weights(isa, {step.shape, step.length, step.inputs, step.weights}, origin);
  const i64 streams = weights.steps() / step.shape.taps(), lanes = isa.lanes;
  const i64 strips = layout.strips(), unit_panels = layout.unit_filters() / lanes;
  std::vector<i64> tap_steps(step.shape.taps());
  for (i64 at = 0; at < weights.steps(); at += streams) {
    tap_steps[weights.stream_of(at) / streams] = at;
  }
  Buffer table = allocate_host(layout.bytes());
  const auto make_span = [&](i64 strip, i64 span) {
    u32* zeros = elements<u32>(table) + strip * layout.strip_bytes() / 4;
    if (span == 0) std::fill_n(zeros, lanes, 0);
    const u32* panels[line_panels] = {};
    const std::vector<LineTarget> targets = layout.targets(strip % strips);
    for (i64 i = 0; i < unit_panels * std::ssize(targets); ++i) {
      const i64 bit = i / unit_panels, half = i % unit_panels;
      const i64 panel = targets[bit].offset / lanes * unit_panels + half;
      if (panel >= weights.group_panels()) continue;
      panels[bit + half * line_panels / 2] =
          weights.panel(strip / strips * weights.group_panels() + panel) +
          span * weights.span_words() + tap_steps[targets[bit].tap] * lanes;
    }
    const i64 stride = layout.cycle_bytes() / 4;
    for (i64 stream = 0; stream < streams; ++stream) {
      isa.lines.make(panels, stream * lanes,
                     zeros + layout.first_line(stream) / 4 + span * span_cycles * stride, stride);
    }
  };
  const i64 spans = weights.spans();
  parallel_ranges(step.shape.groups * strips * spans, 5e-7 * static_cast<double>(streams),
                  [&](Range range) {
                    for (i64 i = range.first; i < range.end(); ++i) make_span(i / spans, i % spans);
                  });
  return table;
}

}  // namespace bitspike::detail::cpu
