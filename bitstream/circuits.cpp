#include "bitspike/bitstream/circuits.hpp"

#include <algorithm>
#include <limits>

#include "bitspike/bitstream/blocks.hpp"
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

// The truth tables of the operands themselves. A formula of these is that formula's table.
constexpr u32 first = 0b10101010, second = 0b11001100, third = 0b11110000;

Streams gate(u32 table, const std::vector<Streams>& operands) {
  const int count = static_cast<int>(operands.size());
  const u32 rows = (1U << (1 << count)) - 1;
  return run_on_streams(Logic{operands[0].length(), count, table & rows}, operands);
}

Streams run_machine(const blocks::Machine& machine, const std::vector<Streams>& operands) {
  return circuits::StateMachine(machine.next_state, machine.output, machine.first_state)(operands);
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
  const auto rule = [](i64 held, bool x, bool y) {
    return x == y ? Move{held, x} : Move{1 - held, held == 1};
  };
  return run_machine(machine_by_rule(2, 2, 0, rule), {a, b});
}

Streams divide(const Streams& a, const Streams& b) {
  const auto rule = [](i64 held, bool dividend, bool divisor) {
    const bool quotient = divisor ? dividend : held == 1;
    return Move{quotient ? 1 : 0, quotient};
  };
  return run_machine(machine_by_rule(2, 2, 0, rule), {a, b});
}

Streams tanh(const Streams& a, i64 states) { return run_machine(blocks::stanh(states), {a}); }

Streams relu(const Streams& a, i64 states) {
  return run_machine(blocks::counter_relu(states), {a});
}

Streams maximum(const Streams& a, const Streams& b, i64 states) {
  return run_machine(blocks::stochastic_max(states), {a, b});
}

Streams regenerate(const Streams& a, const Generator& generator) {
  const StandardFloatMode mode;
  const Tensor<double> shares = a.decode();
  return encode({a.shape(), std::vector<float>(shares.begin(), shares.end())}, a.length(),
                generator, Coding::Unipolar, a.device());
}

StateMachine::StateMachine(const Tensor<i64>& next_state, const Tensor<i64>& output,
                           i64 first_state)
    : step_(machine_step({next_state, output, first_state})) {}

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
