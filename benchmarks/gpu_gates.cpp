// The adders, generators and circuits of explicit streams on the first OpenCL device.

#include "gpu_steps.hpp"

namespace bitspike::detail {
namespace {

using Inputs = GateConv::Inputs;

constexpr i64 images = 1000;

Tensor<u64> random_streams(i64 count, i64 length) {
  std::mt19937_64 random(4);
  return drawn<u64>({count, words_for(length)},
                    [&](double /*unused*/) { return random() & tail_mask(length); });
}

Operands streams(i64 count, i64 length, int operands = 1) {
  return [=](Queue& queue, i64 rows) {
    const Tensor<u64> words = random_streams(rows * count, length);
    std::vector<Buffer> buffers(operands);
    for (Buffer& buffer : buffers) buffer = queue.upload(words);
    return buffers;
  };
}

void add_designs(const std::string& layer, const Convolution& shape, i64 length, i64 samples) {
  const auto add_design = [&](const char* name, GateConv step) {
    step.weights = [=, rails = step.rails()] {
      return random_streams(shape.filters * shape.fan_in() * rails, length);
    };
    add(
        text(layer, "/", length, "/", name), [step] { return step; },
        streams(shape.inputs(), length), samples, 1);
  };
  const GateConv::CounterAdder adder{static_cast<i32>(shape.fan_in()), 1 << 20, true};
  add_design("exact", {shape, length, Inputs::one_rail, {}});
  add_design("exact_conditional", {shape, length, Inputs::complemented, {}, true});
  add_design("or", {shape, length, Inputs::one_rail, {}, false, shape.fan_in()});
  add_design("or_of_five", {shape, length, Inputs::one_rail, {}, false, 5});
  add_design("pairs", {shape, length, Inputs::complemented, {}, false, 1, true});
  add_design("counter_adder", {shape, length, Inputs::one_rail, {}, false, 1, false, adder});
  add_design("conditional_counter_adder",
             {shape, length, Inputs::complemented, {}, true, 1, false, adder});
}

void add_generators(i64 length) {
  const i64 count = 8 * 14 * 14;
  const auto add_source = [&](const char* name, int bits, bool shared) {
    const i64 period = (i64{1} << bits) - 1;
    const auto numbers_up_to = [&](i64 size) {
      return between<u32>({size}, 0, static_cast<double>(period));
    };
    const Generate step{count,
                        {length, bits, shared ? numbers_up_to(period) : Tensor<u32>{}},
                        1,
                        false,
                        numbers_up_to(count),
                        shared ? between<i32>({count}, 0, bits) : Tensor<i32>{},
                        shared ? length % period : 0};
    add(
        text("generate/", length, "/", name), [step] { return Step(step); },
        numbers<i32>(count, 0, 1 << bits), images, 1);
  };
  add_source("10_bits", 10, true);
  add_source("16_bits", 16, true);
  add_source("philox", 10, false);
}

/// Each reads and writes 128 MB for each operand.
void add_circuits() {
  const i64 length = 1024;
  const auto add_circuit = [&](const char* name, const Step& step, int operands) {
    add(
        name, [step] { return step; }, streams(1, length, operands), 1000 * images, 1);
  };
  add_circuit("logic", Logic{length, 2, 8}, 2);
  add_circuit("shift_stream", ShiftStream{length, 3}, 1);
  add_circuit("machine/1_operand", Machine{length, 1, between<i32>({16, 2}, 0, 32), 0}, 1);
  add_circuit("machine/2_operands", Machine{length, 2, between<i32>({16, 4}, 0, 32), 0}, 2);
  const Tensor<u32> none = between<u32>({1000}, 0, 0);
  add(
      "corrupt",
      [=] {
        return Corrupt{{length, 24, {}}, 170'000, none, none, false};
      },
      streams(1000, length), images, 1);
  add(
      "quantise",
      [] {
        return Quantise{32'000, 256.0F, {0, 255, 0}, 0, BS_ROUND_HALF_UP};
      },
      numbers<float>(32'000, 0, 1), images, 1);
  add(
      "combine_rails", [] { return CombineRails{32, 2, 1, between<i32>({1000}, 0, 9), 1023, 0}; },
      numbers<i32>(64'000, 0, 1025), images, 1);
}

void add_all() {
  for (const i64 length : {32, 1024}) {
    add_designs("conv1", make_convolution({1, 28, 28}, {16, 1, 5, 5}, {.pads = 2}), length, images);
    add_designs("conv2", make_convolution({8, 14, 14}, {32, 8, 5, 5}, {.pads = 2}), length, images);
    add_designs("last", make_dense(256, 20), length, images);
    add_generators(length);
  }
  add_designs("dense", make_dense(1024, 1024), 1024, 1024);
  add_circuits();
}

}  // namespace
}  // namespace bitspike::detail

int main(int argc, char** argv) {
  return bitspike::detail::time_steps(argc, argv, bitspike::detail::add_all);
}
