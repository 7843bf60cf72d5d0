#include "bitspike/bitstream/blocks.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "bitspike/bitstream/sources.hpp"

namespace bitspike {
namespace detail {
namespace {

using Reads = blocks::Machine::Reads;

const std::map<std::string, Reads> machine_inputs{{"bits", Reads::Bits}, {"counts", Reads::Counts}};
/// In the order of the variant.
constexpr const char* block_kinds[] = {"Machine", "FittedBtanh", "Mux", "Skip"};

i64 counted(i64 state, bool up, i64 states) {
  return std::clamp<i64>(state + (up ? 1 : -1), 0, states - 1);
}

i64 half_of(i64 states, i64 most = most_bit_states) {
  require_between("states", states, 2, most);
  if (states % 2 != 0) fail("states must be even, not ", states);
  return states / 2;
}

void require_entries(const char* name, const Tensor<i64>& table, i64 least, i64 most) {
  const i64* wrong =
      std::ranges::find_if(table, [&](i64 entry) { return entry < least || entry > most; });
  if (wrong == table.end()) return;
  fail(name, " must be from ", least, " to ", most, ", but the one at ",
       shape_text(position_of(wrong - table.begin(), table.shape())), " is ", *wrong);
}

/// `entry(next state, output)` for each move, once the machine is known to be whole.
template <class Entry>
Tensor<i32> entries_of(const blocks::Machine& machine, i64 least_output, const Entry& entry) {
  const Shape& shape = machine.next_state.shape();
  const i64 states = shape[0], symbols = machine.next_state.size() / states;
  const bool moore = machine.output.shape() == Shape{states};
  if (!moore && machine.output.shape() != shape) {
    fail("output must have shape ", shape_text(shape), " like next_state, or ",
         shape_text({states}), ", not ", shape_text(machine.output.shape()));
  }
  require_entries("next_state", machine.next_state, 0, states - 1);
  require_entries("output", machine.output, least_output, 1);
  require_between("first_state", machine.first_state, 0, states - 1);
  std::vector<i32> table(machine.next_state.size());
  for (i64 i = 0; i < std::ssize(table); ++i)
    table[i] =
        static_cast<i32>(entry(machine.next_state[i], machine.output[moore ? i / symbols : i]));
  return {shape, std::move(table)};
}

void check_block(const blocks::Machine& machine) {
  for (const auto& [name, range] :
       {std::pair("input_range", machine.input_range), {"output_range", machine.output_range}}) {
    using Limits = std::numeric_limits<float>;
    if (range && !(*range >= Limits::min() && *range <= Limits::max()))
      fail(name, " must be a positive float32, not ", *range);
  }
  if (machine.reads == Reads::Counts) {
    machine_sending(machine);
    if (machine.needs_random_bits || machine.input_range)
      fail(
          "a machine over counts reads them as they are, so it takes no input_range or "
          "needs_random_bits");
    return;
  }
  if (machine_step(machine).operands > 2)
    fail("a block over bits has two columns in next_state, or four for a pool, not eight");
  if (machine.coding == Coding::SplitUnipolar)
    fail("a machine over bits reads one rail, so its coding is 'unipolar' or 'bipolar'");
}
void check_block(const blocks::FittedBtanh& /*block*/) {}
template <class Selecting>
void check_block(const Selecting& block) {
  validate_select(block.select);
}

Fields block_fields(const blocks::Machine& machine) {
  Fields fields{{{"next_state", machine.next_state},
                 {"output", machine.output},
                 {"first_state", machine.first_state},
                 {"reads", word_for(machine.reads, machine_inputs)}}};
  if (machine.coding) fields.values["coding"] = word_for(*machine.coding, codings());
  if (machine.input_range) fields.values["input_range"] = *machine.input_range;
  if (machine.output_range) fields.values["output_range"] = *machine.output_range;
  if (machine.needs_random_bits) fields.values["needs_random_bits"] = i64{1};
  return fields;
}
Fields block_fields(const blocks::FittedBtanh& /*block*/) { return {}; }
template <class Selecting>
Fields block_fields(const Selecting& block) {
  return {{}, {{"select", to_fields(block.select)}}};
}

AnyBlock read_machine(const Fields& fields) {
  const auto coding = fields.find<std::string>("coding");
  return blocks::Machine{
      fields.get<Tensor<i64>>("next_state").copy(),
      fields.get<Tensor<i64>>("output").copy(),
      fields.integer("first_state"),
      choose("reads", fields.word("reads"), machine_inputs),
      coding ? std::optional(choose("coding", *coding, codings())) : std::nullopt,
      fields.find<double>("input_range"),
      fields.find<double>("output_range"),
      fields.find<i64>("needs_random_bits").value_or(0) != 0};
}
AnyBlock read_fitted_btanh(const Fields& /*fields*/) { return blocks::FittedBtanh{}; }
template <class Selecting>
AnyBlock read_selecting(const Fields& fields) {
  return Selecting{generator_from(fields.group("select"))};
}

}  // namespace

blocks::Machine machine_by_rule(int operands, i64 states, i64 first_state,
                                const std::function<Move(i64, bool, bool)>& rule) {
  const i64 symbols = i64{1} << operands;
  std::vector<i64> next_state, output;
  for (i64 i = 0; i < states * symbols; ++i) {
    const Move move = rule(i / symbols, i % 2 == 1, i % symbols >= 2);
    next_state.push_back(move.next_state);
    output.push_back(move.output ? 1 : 0);
  }
  const Shape shape{states, symbols};
  return {{shape, next_state}, {shape, output}, first_state};
}

Machine machine_step(const blocks::Machine& machine) {
  const Shape& shape = machine.next_state.shape();
  if (shape.size() != 2 || (shape[1] != 2 && shape[1] != 4 && shape[1] != 8)) {
    fail("next_state must be (states, symbols), with 2, 4 or 8 symbols for one, two or three ",
         "operands, not ", shape_text(shape));
  }
  require_between("the number of states in next_state", shape[0], 1, most_bit_states);
  return {0, std::countr_zero(static_cast<u64>(shape[1])),
          entries_of(machine, 0, [](i64 next, i64 output) { return 2 * next + output; }),
          static_cast<i32>(machine.first_state)};
}

Sending machine_sending(const blocks::Machine& machine) {
  const Shape& shape = machine.next_state.shape();
  if (shape.empty() || shape.size() > 2 || (shape.size() == 2 && shape[1] % 2 == 0)) {
    fail("over counts, next_state must be (states,), or (states, 2k + 1) for the counts from -k ",
         "to k, not ", shape_text(shape));
  }
  const i64 size = machine.next_state.size(), columns = shape.size() == 2 ? shape[1] : 1;
  require_between("the number of entries in next_state", size, 1, most_count_entries);
  const auto held = [&](i64 state) { return state * columns + columns / 2; };
  const bool has_two_rails =
      machine.coding.value_or(Coding::SplitUnipolar) == Coding::SplitUnipolar;
  Sending sends = Sending::of(sends_by_table);
  sends.table = entries_of(machine, has_two_rails ? -1 : 0,
                           [&](i64 next, i64 output) { return 4 * held(next) + output + 1; });
  if (std::ranges::min(machine.output) < 0) sends.rule.out_rails = 2;
  sends.rule.reach = static_cast<i32>(shape.size() == 2 ? columns / 2 : size);
  sends.rule.last = static_cast<i32>(size - 1);
  sends.rule.first = static_cast<i32>(held(machine.first_state));
  return sends;
}

void validate(const AnyBlock& block) {
  std::visit([](const auto& which) { check_block(which); }, block);
}

bool reads_counts(const AnyBlock& block) {
  const auto* machine = std::get_if<blocks::Machine>(&block);
  return machine != nullptr ? machine->reads == Reads::Counts
                            : std::holds_alternative<blocks::FittedBtanh>(block);
}

Fields to_fields(const AnyBlock& block) {
  Fields fields = std::visit([](const auto& which) { return block_fields(which); }, block);
  fields.values["block"] = block_kinds[block.index()];
  return fields;
}

AnyBlock block_from(const Fields& fields) {
  AnyBlock block =
      choose<AnyBlock (*)(const Fields&)>("the block", fields.word("block"),
                                          {{block_kinds[0], read_machine},
                                           {block_kinds[1], read_fitted_btanh},
                                           {block_kinds[2], read_selecting<blocks::Mux>},
                                           {block_kinds[3], read_selecting<blocks::Skip>}})(fields);
  validate(block);
  return block;
}

std::string describe(const AnyBlock& block) {
  const auto arguments = []<class Which>(const Which& which) -> std::string {
    if constexpr (requires { which.select; }) return "select=" + describe(which.select);
    if constexpr (requires { which.reads; }) {
      return text("states=", which.next_state.shape()[0], ", reads='",
                  word_for(which.reads, machine_inputs), "'");
    }
    return {};
  };
  return text(block_kinds[block.index()], "(", std::visit(arguments, block), ")");
}

}  // namespace detail

namespace blocks {

using detail::counted;
using detail::half_of;
using detail::i64;
using detail::machine_by_rule;
using detail::Move;

Machine stanh(i64 states) {
  const i64 half = half_of(states);
  Machine machine = machine_by_rule(1, states, half, [&](i64 state, bool x, bool /*unused*/) {
    return Move{counted(state, x, states), state >= half};
  });
  machine.coding = Coding::Bipolar;
  machine.input_range = half;
  machine.output_range = 1;
  machine.needs_random_bits = true;
  return machine;
}

Machine btanh(i64 states) {
  const i64 half = half_of(states, detail::most_count_entries);
  std::vector<i64> same(states), upper(states);
  std::iota(same.begin(), same.end(), 0);
  std::fill_n(upper.begin() + half, half, 1);
  return {
      {{states}, same}, {{states}, upper}, half, Machine::Reads::Counts, Coding::Bipolar, {}, 1};
}

Machine counter_relu(i64 states) {
  const i64 half = half_of(states);
  Machine machine = machine_by_rule(1, states, half, [&](i64 state, bool x, bool /*unused*/) {
    const bool output = x || state < half;
    return Move{counted(state, output, states), output};
  });
  machine.coding = Coding::Bipolar;
  return machine;
}

Machine stochastic_max(i64 states) {
  detail::require_between("states", states, 2, detail::most_bit_states);
  return machine_by_rule(2, states, 0, [&](i64 lead, bool x, bool y) {
    return Move{x == y ? lead : counted(lead, x, states), y || (x && lead == states - 1)};
  });
}

}  // namespace blocks
}  // namespace bitspike
