#include "bitspike/core/steps/filter_parts.hpp"

#include <algorithm>

#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

constexpr i64 widest_vector = 16, widest_tile = 128;

/// A small layer does not pay for the large ones before it.
constexpr i64 always_kept_bytes = 1 << 20;

struct CountedKernel final : Kernel {
  CountedKernel(std::atomic<i64>& of_all, i64 own) : held(of_all), bytes(own), total(held += own) {}
  ~CountedKernel() override { held -= bytes; }
  Buffer run(Queue& queue, const Batch& batch) const override { return kernel->run(queue, batch); }
  Cost cost() const override { return kernel->cost(); }

  std::atomic<i64>& held;
  i64 bytes, total;
  std::unique_ptr<Kernel> kernel;
};

}  // namespace

Convolution FilterPart::of(Convolution shape) const {
  shape.filters = static_cast<int>(shape.groups * count);
  return shape;
}

GateConv FilterPart::of(const GateConv& step) const {
  GateConv part = step;
  part.shape = of(step.shape);
  part.weights = nullptr;
  part.generated = nullptr;
  // Of a tensor that has the same number of entries for each filter, or for each pair.
  const auto own = [&]<class T>(const Tensor<T>& all) {
    const auto place = [&](i64 filter) {
      return all.data() + filter * all.size() / step.shape.filters;
    };
    std::vector<T> some;
    for (i64 group = 0; group < step.shape.groups; ++group) {
      const i64 from = group * step.shape.group_filters() + first;
      some.insert(some.end(), place(from), place(from + count));
    }
    const i64 size = std::ssize(some);
    return Tensor<T>({size}, std::move(some));
  };
  if (part.sends) part.sends->scales = own(part.sends->scales);
  if (auto& adder = part.counter_adder; adder && adder->bias.size() > 0)
    adder->bias = own(adder->bias).reshaped({part.shape.filters, words_for(step.length)});
  return part;
}

i64 stream_bytes(const GateConv& step) {
  const Convolution& shape = step.shape;
  return shape.groups * round_up(shape.group_filters(), widest_vector) * shape.fan_in() *
         step.rails() * 8 * words_for(step.length);
}

i64 filters_in_part(const Convolution& shape, i64 bytes, i64 part_bytes) {
  const i64 fitting = part_bytes / ceil_div(bytes, shape.group_filters());
  const i64 multiple = fitting >= widest_tile ? widest_tile : widest_vector;
  return std::max<i64>(fitting / multiple, 1) * multiple;
}

Buffer run_parts(Queue& queue, const Convolution& shape, i64 samples, i64 output_bytes,
                 i64 part_filters, int lanes, const std::function<Buffer(FilterPart)>& run) {
  const i64 filters = shape.group_filters(), rows = samples * shape.output_pixels() * shape.groups;
  if (part_filters >= filters) return run(FilterPart::all(shape));
  Buffer result = queue.allocate(rows * filters * output_bytes);
  const auto run_part = [&](i64 index) {
    const i64 first = index * part_filters, count = std::min(part_filters, filters - first);
    queue.copy({run({first, count}), 0, count * output_bytes},
               {result, first * output_bytes, filters * output_bytes}, rows, count * output_bytes);
  };
  parallel_for(ceil_div(filters, part_filters), run_part, lanes);
  return result;
}

std::unique_ptr<Kernel> Budget::keep(i64 bytes, i64 ceiling,
                                     const std::function<std::unique_ptr<Kernel>()>& make) {
  if (bytes <= always_kept_bytes) return make();
  auto counted = std::make_unique<CountedKernel>(held_, bytes);
  if (counted->total > ceiling) return nullptr;
  counted->kernel = make();
  return counted;
}

}  // namespace bitspike::detail
