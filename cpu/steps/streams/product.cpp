#include "bitspike/cpu/steps/streams/product.hpp"

#include <atomic>
#include <bit>
#include <cstring>

#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {
namespace {

/// The words of one pixel in a slab.
i64 slab_depth(const Convolution& shape) {
  return std::clamp<i64>(512 / shape.taps(), 32, Product::max_depth);
}

i64 channel_parts(const Convolution& shape, i64 words) {
  const i64 channels = shape.group_channels();
  const i64 needed = ceil_div(channels, std::max<i64>(slab_depth(shape) / words, 1));
  // Threads that divide the slabs among them should get equally many.
  return needed > 2 * threads() ? std::min(round_up(needed, threads()), channels) : needed;
}

void clear(u32* words, i64 first, i64 end) {
  if (first < end) std::fill(words + first, words + end, 0);
}

template <class Sum>
Buffer add_parts(const Buffer& partial, i64 parts, i64 count) {
  Buffer result = allocate_host(count * i64{sizeof(Sum)});
  parallel_ranges(count, 4e-10 * static_cast<double>(parts), [&](Range range) {
    auto* sums = elements<std::make_unsigned_t<Sum>>(result) + range.first;
    const u32* part = elements<u32>(partial) + range.first;
    std::copy_n(part, range.count, sums);
    for (i64 index = 1; index < parts; ++index) {
      part += count;
      for (i64 i = 0; i < range.count; ++i) sums[i] += part[i];
    }
  });
  return result;
}

}  // namespace

Product::Product(const Isa& isa, const Convolution& shape, i64 words, Form form)
    : isa_(isa),
      shape_(shape),
      words_(words),
      form_(form),
      word_parts_(ceil_div(words, slab_depth(shape))),
      channel_parts_(channel_parts(shape, words)),
      spread_(choose_spread()) {}

Slab Product::slab(i64 index) const {
  return {part_of(shape_.group_channels(), channel_parts_, index / word_parts_),
          part_of(words_, word_parts_, index % word_parts_)};
}

Product::Sizes Product::sizes(const Slab& slab) const {
  return {round_up(slab.depth(), spread_),
          round_up(form_.slab_terms + form_.channel_terms * slab.channels.count, spread_)};
}

int Product::choose_spread() const {
  const Slab largest = slab(0);
  const i64 terms = form_.slab_terms + form_.channel_terms * largest.channels.count;
  const auto work = [&](int spread) {
    const i64 steps = 2 * ceil_div(largest.depth(), spread) + ceil_div(terms, spread);
    const i64 storing = spread == 1 ? 2 : 8;
    return ceil_div(i64{shape_.group_filters()} * spread, isa_.lanes) *
           (steps * shape_.taps() * slab_count() + storing);
  };
  int best = 1;
  for (int spread = 2; spread <= isa_.lanes; spread *= 2) {
    if (work(spread) < work(best) - work(best) / 16) best = spread;
  }
  return best;
}

Range Product::filters_of(i64 group, i64 panel) const {
  const i64 first = panel * panel_filters();
  return {group * shape_.group_filters() + first,
          std::min(panel_filters(), shape_.group_filters() - first)};
}

/// A panel is one vector of the filters' own sums, and then their halves, parities and terms.
i64 Product::panel_words() const {
  return isa_.lanes + shape_.taps() * sizes(slab(0)).total() * panel_filters();
}

i64 Product::panel_offset(i64 slab, i64 group, i64 panel) const {
  return ((group * slab_count() + slab) * group_panels() + panel) * panel_words();
}

void Product::pack_panel(const Weights& weights, const Slab& slab, Range filters,
                         u32* panel) const {
  const Sizes size = sizes(slab);
  const i64 taps = shape_.taps();
  const i64 row = taps * size.total();
  const Buffer rows = allocate_host(4 * panel_filters() * row);
  std::memset(elements<u32>(rows), 0, rows.bytes);
  std::fill_n(panel, isa_.lanes, 0);
  for (i64 filter = 0; filter < filters.count; ++filter) {
    u32* halves = elements<u32>(rows) + filter * row;
    u32* parity = halves + taps * size.plane;
    u32* terms = parity + taps * size.plane;
    for (i64 tap = 0; tap < taps; ++tap) {
      const i64 at = tap * size.plane;
      panel[filter] += weights(slab, filters.first + filter, tap,
                               {halves + at, parity + at, terms + tap * size.terms});
    }
  }
  isa_.transpose(elements<u32>(rows), row / spread_, panel + isa_.lanes, panel_filters(),
                 panel_filters(), row / spread_, spread_);
}

Buffer Product::pack(const Weights& weights) const {
  const i64 panels = group_panels();
  const i64 count = shape_.groups * slab_count() * panels;
  Buffer packed = allocate_host(4 * count * panel_words());
  parallel_ranges(count, 2e-9 * static_cast<double>(panel_words()), [&](Range range) {
    for (i64 index = range.first; index < range.end(); ++index) {
      pack_panel(weights, slab(index / panels % slab_count()),
                 filters_of(index / panels / slab_count(), index % panels),
                 elements<u32>(packed) + index * panel_words());
    }
  });
  return packed;
}

void Product::stage(const Inputs& inputs, const Slab& slab, i64 group, const Frame& frame) const {
  const Sizes pixel_size = sizes(this->slab(0));
  const i64 padded = sizes(slab).plane;
  frame.fill([&](i64 sample, i64 pixel, i64 count, u32* to) {
    const Planes planes{to, to + pixel_size.plane, to + 2 * pixel_size.plane};
    inputs(slab, group, sample, pixel, count, planes, pixel_size.total());
    // Spare terms meet zeros in the panel, but the gate would count spare bits.
    for (i64 at = 0; at < count * pixel_size.total(); at += pixel_size.total()) {
      clear(planes.halves + at, slab.depth(), padded);
    }
  });
}

void Product::multiply(const Task& task, const Inputs& inputs,
                       const std::variant<Buffer, Weights>& weights, u32* out) const {
  const BitKernels& kernels = isa_.bits[std::countr_zero(static_cast<unsigned>(spread_))];
  const Sizes pixel_size = sizes(slab(0));
  const Frame frame(shape_, task.block, pixel_size.total());
  const i64 pixels = task.block.pixels();
  // For each panel, the filters' own sums and then those of each pixel.
  const i64 panel_sums = (1 + pixels) * isa_.lanes;
  const Buffer sums = allocate_host(4 * task.panels.count * panel_sums);
  std::memset(elements<u32>(sums), 0, sums.bytes);
  const auto* packed = std::get_if<Buffer>(&weights);
  const Buffer panels = packed != nullptr ? *packed : allocate_host(4 * panel_words());

  while (const std::optional<i64> index = task.next_slab()) {
    const Slab part = slab(*index);
    stage(inputs, part, task.group, frame);
    const std::vector<i64> pairs = frame.steps({0, sizes(part).plane}, spread_);
    const std::vector<i64> terms = frame.steps({2 * pixel_size.plane, sizes(part).terms}, spread_);
    u32* own = elements<u32>(sums);
    for (i64 at = task.panels.first; at < task.panels.end(); ++at, own += panel_sums) {
      u32* panel = elements<u32>(panels);
      if (packed != nullptr) {
        panel += panel_offset(*index, task.group, at);
      } else {
        pack_panel(std::get<Weights>(weights), part, filters_of(task.group, at), panel);
      }
      for (int lane = 0; lane < isa_.lanes; ++lane) own[lane] += panel[lane];
      const auto tile = [&](const std::vector<i64>& steps, i64 vectors_before) {
        return Tile<u32>{
            frame.data(),    frame.outputs().data(), pixels,
            steps.data(),    std::ssize(steps),      panel + vectors_before * isa_.lanes,
            own + isa_.lanes};
      };
      kernels.subtract_pairs(tile(pairs, 1), pixel_size.plane, form_.shift);
      kernels.add_masked(tile(terms, 1 + 2 * std::ssize(pairs)));
    }
  }

  out += task.block.first_pixel(shape_) * shape_.filters;
  const u32* own = elements<u32>(sums);
  for (i64 at = task.panels.first; at < task.panels.end(); ++at, own += panel_sums) {
    const Range filters = filters_of(task.group, at);
    kernels.store(own + isa_.lanes, pixels, own, filters.count, out + filters.first,
                  shape_.filters);
  }
}

template <class Sum>
Buffer Product::run(i64 samples, const Inputs& inputs,
                    const std::variant<Buffer, Weights>& weights) const {
  constexpr i64 cache_bytes = 288 << 10;
  constexpr i64 most_filters = 512;
  const i64 threads = threads_for(static_cast<double>(samples) * cost().sample_seconds);
  const i64 pixel_words =
      std::max(sizes(slab(0)).total(), std::min<i64>(shape_.group_filters(), most_filters));
  const i64 cached = ceil_div(4 * samples * shape_.output_pixels() * pixel_words, cache_bytes);
  const i64 least_slices = ceil_div(shape_.group_filters(), most_filters);

  // Threads first divide the slabs, as that reads no operand twice, then rows, and then filters.
  const i64 slab_bits = 64 * slab(0).depth() * shape_.taps();
  const i64 least_parts = sizeof(Sum) == 4 ? 1 : ceil_div(slab_count(), UINT32_MAX / slab_bits);
  const i64 whole = Blocks(shape_, samples, cached).count() * shape_.groups * least_slices;
  const i64 parts = std::max(least_parts, slices_for(whole, threads, slab_count()));
  const Blocks blocks(shape_, samples, cached * slices_for(whole * parts, threads, threads));
  const i64 pieces = blocks.count() * shape_.groups * parts;
  const i64 slices =
      least_slices * slices_for(pieces * least_slices, threads, group_panels() / least_slices);

  const i64 outputs = samples * shape_.outputs();
  Buffer partial = allocate_host(4 * parts * outputs);
  std::vector<std::atomic<i64>> claimed(pieces * slices);
  const auto run_task = [&](i64 index) {
    const i64 part = index % parts;
    const i64 piece = index / parts / slices;
    // A part that has done its own slabs helps the others, if its sums cannot overflow.
    const i64 visits = least_parts == 1 ? parts : 1;
    const auto next_slab = [&, visit = i64{0}]() mutable -> std::optional<i64> {
      for (; visit < visits; ++visit) {
        const i64 owner = (part + visit) % parts;
        const Range slabs = part_of(slab_count(), parts, owner);
        const i64 next = slabs.first + claimed[index - part + owner]++;
        if (next < slabs.end()) return next;
      }
      return {};
    };
    multiply({blocks[piece / shape_.groups], piece % shape_.groups,
              part_of(group_panels(), slices, index / parts % slices), next_slab},
             inputs, weights, elements<u32>(partial) + part * outputs);
  };
  parallel_for(pieces * slices, run_task, static_cast<int>(threads));
  return parts == 1 && sizeof(Sum) == 4 ? partial : add_parts<Sum>(partial, parts, outputs);
}

template Buffer Product::run<i32>(i64, const Inputs&, const std::variant<Buffer, Weights>&) const;
template Buffer Product::run<i64>(i64, const Inputs&, const std::variant<Buffer, Weights>&) const;

Cost Product::cost() const {
  const i64 words = shape_.groups * slab_count() * group_panels() * panel_words();
  const i64 steps = words / isa_.lanes / 2;
  return {.sample_bytes = 4 * shape_.outputs(),
          .sample_seconds = isa_.step_seconds * static_cast<double>(steps) *
                            static_cast<double>(shape_.output_pixels()),
          .weight_bytes = 4 * words};
}

}  // namespace bitspike::detail::cpu
