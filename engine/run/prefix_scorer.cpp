#include "bitspike/engine/run/prefix_scorer.hpp"

#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/engine/compile/lower.hpp"

namespace bitspike::detail {
namespace {

/// Empty if there is no reason.
std::string why_no_prefixes(const Network& network, const Build& build, const Program& program) {
  if (!program.prefixes) return "no layer is stochastic";
  const int last = program.prefixes->node;
  const std::vector<Network::Node>& nodes = network.nodes();
  const std::string layer = text("the last stochastic layer is '", nodes[last].name, "', and ");
  if (!program.prefixes->why_not.empty()) return layer + program.prefixes->why_not;
  for (int at = last + 1; at < std::ssize(nodes); ++at) {
    const Network::Node& node = nodes[at];
    if (has_own_design(*node.layer) && !std::holds_alternative<Float>(build.design.of(node.name)))
      return text(layer, "'", node.name, "' behind it is not in float");
    if (std::ranges::min(node.sources) < last)
      return text(layer, "an edge into '", node.name, "' goes round it");
  }
  return {};
}

/// The layers after one, as a network of their own. None if it is the last.
std::optional<Network> tail_of(const Network& network, const Design& design, int last) {
  const std::vector<Network::Node> nodes = BuiltNodes(network, design, false).nodes;
  std::vector<std::pair<std::string, AnyLayer>> layers;
  std::vector<Edge> edges;
  for (int at = last + 1; at < std::ssize(nodes); ++at) {
    layers.emplace_back(nodes[at].name, nodes[at].layer);
    for (const int source : nodes[at].sources)
      edges.emplace_back(source == last ? "input" : nodes[source].name, nodes[at].name);
  }
  if (layers.empty()) return {};
  return Network(layers, edges, nodes[last].output_shape, network.output().name);
}

}  // namespace

bool streams_to_the_end(const Network& network, const Build& build, const Program& program) {
  return program.prefixes && program.prefixes->streams &&
         why_no_prefixes(network, build, program).empty();
}

PrefixScorer::PrefixScorer(const Network& network, const Build& build, const Executor& executor,
                           std::optional<Tensor<i64>> labels, StopRule* stops)
    : labels_(std::move(labels)), stops_(stops) {
  const StandardFloatMode mode;
  if (const std::string why = why_no_prefixes(network, build, executor.program()); !why.empty())
    fail("this design cannot be stopped early: ", why);
  prefixes_ = executor.program().prefixes.value();
  shape_ = network.nodes()[prefixes_.node].output_shape;
  correct_.resize(prefixes_.length);
  const std::optional<Network> tail = tail_of(network, build.design, prefixes_.node);
  if (!tail) return;
  const Executor& own = tail_.emplace(lower(*tail, Build(*tail, Float{})), executor.device());
  tail_plan_ = own.plan({own.program().output});
}

void PrefixScorer::write_values(const i32* counts, float* values) const {
  const Prefixes& of = prefixes_;
  const i64 elements = element_count(shape_), length = of.length;
  const i64 each = elements / std::ssize(of.units);
  const i64 cycle_stride = of.cycles_first ? elements : 1;
  for (i64 i = 0; i < elements; ++i) {
    const i32* own = counts + (of.cycles_first ? i : i * of.rails * length);
    const i32 offset = of.offsets[i % of.offsets.size()];
    i32 sum = 0;
    for (i64 cycle = 0; cycle < length; ++cycle) {
      sum += of.factor * (own[cycle * cycle_stride] - (of.rails == 2 ? own[length + cycle] : 0)) -
             offset;
      const double unit =
          of.units[i / each] * (static_cast<double>(length) / static_cast<double>(cycle + 1));
      values[cycle * elements + i] = real_of_sum(sum, static_cast<float>(unit), of.bias[i / each]);
    }
  }
}

void PrefixScorer::take(const Tensor<i32>& counts, i64 first_sample) {
  const StandardFloatMode mode;
  const i64 samples = counts.shape()[0], length = prefixes_.length;
  const i64 each = length * element_count(shape_);
  const double seconds = 4e-9 * static_cast<double>(each);
  std::vector<float> values(samples * each);
  parallel_ranges(samples, seconds, [&](Range rows) {
    for (i64 row = rows.first; row < rows.end(); ++row)
      write_values(counts.rows(row, 1).data(), &values[row * each]);
  });
  Tensor<float> outputs(with_leading_axis(samples * length, shape_), std::move(values));
  if (tail_) {
    tail_->run(tail_plan_, Inputs(outputs), {}, Delivery::whole,
               [&](Block& block) { outputs = std::get<Tensor<float>>(block.values[0]); });
  }
  std::mutex mutex;
  parallel_ranges(samples, seconds, [&](Range rows) {
    std::vector<i64> correct(length);
    std::vector<double> own(outputs.size() / samples / length);
    for (i64 at = rows.first * length; at < rows.end() * length; ++at) {
      const i64 sample = first_sample + at / length, cycles = at % length + 1;
      std::copy_n(outputs.data() + at * own.size(), own.size(), own.begin());
      const i64 best = first_maximum(own);
      if (labels_ && best == (*labels_)[sample]) ++correct[cycles - 1];
      if (stops_ != nullptr)
        stops_->follow(sample, cycles, own, best,
                       static_cast<double>(cycles) / static_cast<double>(length));
    }
    const std::lock_guard lock(mutex);
    for (i64 cycle = 0; cycle < length; ++cycle) correct_[cycle] += correct[cycle];
  });
}

}  // namespace bitspike::detail
