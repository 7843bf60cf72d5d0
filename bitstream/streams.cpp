#include "bitspike/bitstream/streams.hpp"

#include <algorithm>
#include <bit>

#include "bitspike/bitstream/generators.hpp"
#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/host_memory.hpp"
#include "bitspike/core/steps/broadcast.hpp"

namespace bitspike {

using namespace detail;

namespace {

Shape without_last_axis(const char* what, const Shape& shape) {
  if (shape.empty()) fail(what, " need a last axis to hold the cycles, but have shape ()");
  return {shape.begin(), shape.end() - 1};
}

Streams on_host(const Shape& shape, i64 length, const Buffer& words) {
  return {{Tensor<u64>::sharing(with_trailing_axis(shape, words_for(length)), words.handle)},
          length};
}

}  // namespace

const std::map<std::string, Coding>& detail::codings() {
  static const std::map<std::string, Coding> all{{"unipolar", Coding::Unipolar},
                                                 {"bipolar", Coding::Bipolar},
                                                 {"split-unipolar", Coding::SplitUnipolar}};
  return all;
}

Shape detail::common_shape(const std::vector<Streams>& operands) {
  Shape shape;
  for (const Streams& operand : operands) {
    if (operand.length() != operands[0].length()) {
      fail("the streams must have one length, not ", operands[0].length(), " and ",
           operand.length());
    }
    shape = broadcast_shape(shape, operand.shape());
  }
  return shape;
}

const DeviceArray& detail::packed(const Streams& streams) { return streams.packed_; }

Streams::Streams(CleanWords words, i64 length)
    : packed_(std::move(words.array)),
      shape_(without_last_axis("words", packed_.shape())),
      length_(length) {}

Streams Streams::from_bits(const Tensor<std::uint8_t>& bits) {
  const Shape shape = without_last_axis("bits", bits.shape());
  const i64 length = bits.shape().back();
  validate_length(length);
  const auto* wrong = std::find_if(bits.begin(), bits.end(), [](int bit) { return bit > 1; });
  if (wrong != bits.end()) {
    fail("bits must be 0 or 1, but the one at ",
         shape_text(position_of(wrong - bits.begin(), bits.shape())), " is ", int{*wrong});
  }
  const i64 words = words_for(length);
  const Buffer packed = allocate_host(8 * words * element_count(shape));
  for (i64 at = 0; at < packed.bytes / 8; ++at) {
    const i64 first = at % words * 64;
    const std::uint8_t* cycles = bits.data() + at / words * length + first;
    u64 word = 0;
    for (i64 bit = 0; bit < std::min<i64>(64, length - first); ++bit) {
      word |= u64{cycles[bit]} << bit;
    }
    elements<u64>(packed)[at] = word;
  }
  return on_host(shape, length, packed);
}

Streams Streams::from_words(const Tensor<u64>& words, i64 length) {
  const Shape shape = without_last_axis("words", words.shape());
  validate_length(length);
  const i64 per_stream = words_for(length);
  if (words.shape().back() != per_stream) {
    fail("length ", length, " takes ", per_stream, " words on the last axis, but the shape is ",
         shape_text(words.shape()));
  }
  for (i64 last = per_stream - 1; last < words.size(); last += per_stream) {
    if ((words[last] & ~tail_mask(length)) != 0) {
      fail("the tail bits past length ", length, " must be zero, but the word at ",
           shape_text(position_of(last, words.shape())), " has some set");
    }
  }
  const Buffer copy = allocate_host(8 * words.size());
  std::copy(words.begin(), words.end(), elements<u64>(copy));
  return on_host(shape, length, copy);
}

Tensor<std::uint8_t> Streams::bits() const {
  const Tensor<u64> packed = words();
  const Shape shape = with_trailing_axis(shape_, length_);
  std::vector<std::uint8_t> bits(element_count(shape));
  for (i64 stream = 0; stream < std::ssize(bits) / length_; ++stream) {
    const u64* word = packed.data() + stream * words_for(length_);
    for (i64 cycle = 0; cycle < length_; ++cycle) {
      bits[stream * length_ + cycle] = word[cycle / 64] >> (cycle % 64) & 1;
    }
  }
  return {shape, std::move(bits)};
}

Tensor<i64> Streams::counts() const {
  const Tensor<u64> packed = words();
  const u64* word = packed.data();
  std::vector<i64> counts(element_count(shape_));
  for (i64& count : counts) {
    for (i64 left = words_for(length_); left > 0; --left) count += std::popcount(*word++);
  }
  return {shape_, std::move(counts)};
}

Shape detail::value_shape(const Streams& streams, Coding coding) {
  const Shape& shape = streams.shape();
  if (coding != Coding::SplitUnipolar) return shape;
  if (shape.empty() || shape[0] != 2) {
    fail("split-unipolar streams have a leading axis of two rails, but the shape is ",
         shape_text(shape));
  }
  return without_leading_axis(shape);
}

Tensor<double> Streams::decode(Coding coding) const {
  const Shape shape = value_shape(*this, coding);
  const bool split = coding == Coding::SplitUnipolar;
  const StandardFloatMode mode;
  const Tensor<i64> ones = counts();
  const i64 size = split ? ones.size() / 2 : ones.size();
  std::vector<double> values(size);
  for (i64 i = 0; i < size; ++i) {
    const i64 against = split ? ones[size + i] : coding == Coding::Bipolar ? length_ - ones[i] : 0;
    values[i] = static_cast<double>(ones[i] - against) / static_cast<double>(length_);
  }
  return {shape, std::move(values)};
}

Streams Streams::operator[](i64 index) const {
  if (shape_.empty() || index < -shape_[0] || index >= shape_[0]) {
    fail("streams of shape ", shape_text(shape_), " have no entry ", index);
  }
  const Shape shape = without_leading_axis(packed_.shape());
  const i64 bytes = 8 * element_count(shape);
  Buffer words;
  if (bytes > 0) {
    const auto queue = device().backend().queue();
    const i64 row = index < 0 ? index + shape_[0] : index;
    words = queue->allocate(bytes);
    queue->copy({packed_.buffer(), row * bytes, bytes}, {words, 0, bytes}, 1, bytes);
    queue->finish();
  }
  return {{{shape, packed_.dtype(), device(), words}}, length_};
}

bool Streams::operator==(const Streams& other) const {
  return shape_ == other.shape_ && length_ == other.length_ &&
         std::ranges::equal(words(), other.words());
}

}  // namespace bitspike
