#include "bitspike/bitstream/encode.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/float_mode.hpp"

namespace bitspike {

using namespace detail;

namespace {

Generate encoding(const Generator& generator, const Source& source, i64 streams, i64 inputs,
                  int rails) {
  if (is_plain(generator)) return {streams, source, rails, true};
  std::vector<i64> indices(streams);
  std::iota(indices.begin(), indices.end(), 0);
  Generate step = make_generate(generator, source.length, Use::encode, 0, indices,
                                std::min(inputs, streams), rails);
  step.rails_first = true;
  return step;
}

}  // namespace

void detail::require_in_range(const Tensor<float>& values, Coding coding) {
  const float low = coding == Coding::Unipolar ? 0 : -1;
  const float* wrong = std::find_if_not(values.begin(), values.end(),
                                        [&](float value) { return value >= low && value <= 1; });
  if (wrong == values.end()) return;
  fail("values must be in the coding's range, from ", low, " to 1, but the one at ",
       shape_text(position_of(wrong - values.begin(), values.shape())), " is ",
       std::isnan(*wrong) ? "NaN" : text(std::setprecision(8), *wrong));
}

Streams encode(const Tensor<float>& values, i64 length, const Generator& generator, Coding coding,
               const Device& device) {
  return encode_samples(values, 1, 0, length, generator, coding, device);
}

Streams detail::encode_samples(const Tensor<float>& values, i64 samples, i64 first_sample,
                               i64 length, const Generator& generator, Coding coding,
                               const Device& device) {
  const StandardFloatMode mode;
  const bool bipolar = coding == Coding::Bipolar;
  validate(generator);
  const Generator widened = resolved(generator, length, bipolar ? 1 : 0);
  const Source source = make_source(widened, length, Use::encode);
  if (bipolar && source.bits == 0) fail("bipolar coding needs a generator of at least 1 bit");
  require_between("the number of values", values.size(), 0, max_layer_elements);
  require_in_range(values, coding);

  const int rails = coding == Coding::SplitUnipolar ? 2 : 1;
  const Shape shape = rails == 2 ? with_leading_axis(2, values.shape()) : values.shape();
  const auto streams = [&](const Buffer& words) -> Streams {
    return {{{with_trailing_axis(shape, source.words()), "uint64", device, words}}, length};
  };
  if (element_count(with_trailing_axis(shape, length)) == 0) return streams({});

  const i32 one = bipolar ? source.top() / 2 : source.top();
  const i64 each = values.size() / samples;
  const Backend& backend = device.backend();
  const auto to_levels =
      backend.prepare(Quantise{each, static_cast<float>(one), {-one, one, 0}, bipolar ? one : 0});
  const auto queue = backend.queue();
  const Buffer levels =
      to_levels->run(*queue, {{queue->upload(values)}, samples, 0, queue->zeros(8)});
  const auto generate = backend.prepare(
      encoding(widened, source, each, values.shape().empty() ? 1 : values.shape().back(), rails));
  const Buffer words = generate->run(*queue, {{levels}, samples, first_sample});
  queue->finish();
  return streams(words);
}

}  // namespace bitspike
