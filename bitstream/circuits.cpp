#include "bitspike/bitstream/circuits.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "bitspike/bitstream/encode.hpp"
#include "bitspike/core/float_mode.hpp"

namespace bitspike {

using namespace detail;

namespace {

Device common_device(const std::vector<Streams>& operands) {
  const auto away = std::ranges::find_if(operands, [](const Streams& operand) {
    return operand.device().backend().memory_space() != nullptr;
  });
  return (away == operands.end() ? operands[0] : *away).device();
}

/// (rows, bytes) -> (rows, times, bytes). Doubling keeps the copies few, and each of them wide.
Buffer repeated(Queue& queue, Buffer buffer, i64 bytes, i64 times) {
  const i64 rows = buffer.bytes / bytes;
  for (i64 has = bytes; has < times * bytes; has *= 2) {
    const i64 gets = std::min(2 * has, times * bytes);
    Buffer wider = queue.allocate(rows * gets);
    queue.copy({buffer, 0, has}, {wider, 0, gets}, rows, has);
    queue.copy({buffer, 0, has}, {wider, has, gets}, rows, gets - has);
    buffer = std::move(wider);
  }
  return buffer;
}

Buffer broadcast(Queue& queue, const Streams& operand, const Shape& shape) {
  const Shape& own = operand.shape();
  Buffer buffer = packed(operand).buffer();
  i64 bytes = 8 * words_for(operand.length());
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const i64 extent = shape[shape.size() - back];
    if (back > own.size() || own[own.size() - back] != extent) {
      buffer = repeated(queue, buffer, bytes, extent);
    }
    bytes *= extent;
  }
  return buffer;
}

/// Broadcasts the operands, and runs a step that makes one stream from one of each.
Streams run_on_streams(const Step& step, std::vector<Streams> operands) {
  const Shape shape = common_shape(operands);
  const i64 length = operands[0].length();
  const Shape packed = with_trailing_axis(shape, words_for(length));
  if (element_count(packed) > std::numeric_limits<i32>::max()) {
    fail("streams of shape ", shape_text(shape), " and length ", length,
         " are past a circuit's limit of 2^31 - 1 words");
  }
  const Device device = common_device(operands);
  Batch batch{{}, element_count(shape)};
  if (batch.samples == 0) return {{{packed, "uint64", device, {}}}, length};

  const auto kernel = device.backend().prepare(step);
  const auto queue = device.backend().queue();
  for (Streams& operand : operands) {
    operand = operand.to(device);
    batch.operands.push_back(broadcast(*queue, operand, shape));
  }
  const Buffer words = kernel->run(*queue, batch);
  queue->finish();
  return {{{packed, "uint64", device, words}}, length};
}

constexpr i64 most_states = 65536;

// The truth tables of the operands themselves. A formula of these is that formula's table.
constexpr u32 first = 0b10101010, second = 0b11001100, third = 0b11110000;

Streams gate(u32 table, const std::vector<Streams>& operands) {
  const int count = static_cast<int>(operands.size());
  const u32 rows = (1U << (1 << count)) - 1;
  return run_on_streams(Logic{operands[0].length(), count, table & rows}, operands);
}

struct Move {
  i64 next_state;
  bool output;
};

/// `rule(state, a, b)` is one cycle. With one operand, `b` is false.
template <class Rule>
Streams run_rule(const std::vector<Streams>& operands, i64 states, i64 first_state, Rule rule) {
  const i64 symbols = i64{1} << operands.size();
  std::vector<i64> next_state, output;
  for (i64 i = 0; i < states * symbols; ++i) {
    const Move move = rule(i / symbols, i % 2 == 1, i % symbols >= 2);
    next_state.push_back(move.next_state);
    output.push_back(move.output ? 1 : 0);
  }
  const Shape shape{states, symbols};
  return circuits::StateMachine({shape, next_state}, {shape, output}, first_state)(operands);
}

i64 counted(i64 state, bool up, i64 states) {
  return std::clamp<i64>(state + (up ? 1 : -1), 0, states - 1);
}

i64 half_of(i64 states) {
  require_between("states", states, 2, most_states);
  if (states % 2 != 0) fail("states must be even, not ", states);
  return states / 2;
}

void require_entries(const char* name, const Tensor<i64>& table, i64 most) {
  const i64* wrong =
      std::ranges::find_if(table, [&](i64 entry) { return entry < 0 || entry > most; });
  if (wrong == table.end()) return;
  fail(name, " must be from 0 to ", most, ", but the one at ",
       shape_text(position_of(wrong - table.begin(), table.shape())), " is ", *wrong);
}

}  // namespace

Streams operator&(const Streams& a, const Streams& b) { return gate(first & second, {a, b}); }
Streams operator|(const Streams& a, const Streams& b) { return gate(first | second, {a, b}); }
Streams operator^(const Streams& a, const Streams& b) { return gate(first ^ second, {a, b}); }
Streams operator~(const Streams& a) { return gate(~first, {a}); }

namespace circuits {

Streams xnor(const Streams& a, const Streams& b) { return gate(~(first ^ second), {a, b}); }

Streams mux(const Streams& select, const Streams& a, const Streams& b) {
  return gate((first & second) | (~first & third), {select, a, b});
}

Streams delay(const Streams& a, i64 cycles) {
  if (cycles < 0) fail("cycles must be 0 or more, not ", cycles);
  return run_on_streams(ShiftStream{a.length(), std::min(cycles, a.length())}, {a});
}

Streams toggle_add(const Streams& a, const Streams& b) {
  return run_rule({a, b}, 2, 0, [](i64 held, bool x, bool y) {
    return x == y ? Move{held, x} : Move{1 - held, held == 1};
  });
}

Streams divide(const Streams& a, const Streams& b) {
  return run_rule({a, b}, 2, 0, [](i64 held, bool dividend, bool divisor) {
    const bool quotient = divisor ? dividend : held == 1;
    return Move{quotient ? 1 : 0, quotient};
  });
}

Streams tanh(const Streams& a, i64 states) {
  const i64 half = half_of(states);
  return run_rule({a}, states, half, [&](i64 state, bool x, bool /*unused*/) {
    return Move{counted(state, x, states), state >= half};
  });
}

Streams relu(const Streams& a, i64 states) {
  const i64 half = half_of(states);
  return run_rule({a}, states, half, [&](i64 state, bool x, bool /*unused*/) {
    const bool output = x || state < half;
    return Move{counted(state, output, states), output};
  });
}

Streams maximum(const Streams& a, const Streams& b, i64 states) {
  require_between("states", states, 2, most_states);
  return run_rule({a, b}, states, 0, [&](i64 lead, bool x, bool y) {
    return Move{x == y ? lead : counted(lead, x, states), y || (x && lead == states - 1)};
  });
}

Streams regenerate(const Streams& a, const Generator& generator) {
  const StandardFloatMode mode;
  const Tensor<double> shares = a.decode();
  return encode({a.shape(), std::vector<float>(shares.begin(), shares.end())}, a.length(),
                generator, Coding::Unipolar, a.device());
}

StateMachine::StateMachine(const Tensor<i64>& next_state, const Tensor<i64>& output,
                           i64 first_state) {
  const Shape& shape = next_state.shape();
  if (shape.size() != 2 || (shape[1] != 2 && shape[1] != 4 && shape[1] != 8)) {
    fail("next_state must be (states, symbols), with 2, 4 or 8 symbols for one, two or three ",
         "operands, not ", shape_text(shape));
  }
  const i64 states = shape[0];
  const i64 symbols = shape[1];
  require_between("the number of states in next_state", states, 1, most_states);
  const bool moore = output.shape() == Shape{states};
  if (!moore && output.shape() != shape) {
    fail("output must have shape ", shape_text(shape), " like next_state, or ",
         shape_text({states}), ", not ", shape_text(output.shape()));
  }
  require_entries("next_state", next_state, states - 1);
  require_entries("output", output, 1);
  require_between("first_state", first_state, 0, states - 1);

  std::vector<i32> table(next_state.size());
  for (i64 i = 0; i < next_state.size(); ++i) {
    table[i] = static_cast<i32>(2 * next_state[i] + output[moore ? i / symbols : i]);
  }
  step_ = {0,
           std::countr_zero(static_cast<u64>(symbols)),
           {shape, std::move(table)},
           static_cast<i32>(first_state)};
}

Streams StateMachine::operator()(const std::vector<Streams>& operands) const {
  if (std::ssize(operands) != step_.operands) {
    fail("a machine with ", 1 << step_.operands, " columns in next_state takes ", step_.operands,
         step_.operands == 1 ? " operand" : " operands", ", not ", operands.size());
  }
  Machine step = step_;
  step.length = operands[0].length();
  return run_on_streams(step, operands);
}

}  // namespace circuits
}  // namespace bitspike
