#include "bitspike/gpu/steps/numbers/matmul.h"

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {
namespace {

/// What the kernel of one product is built and launched with.
struct Multiplying {
  std::string defines;
  Matrices argument;
  Cost cost;
  Buffer counts = {};
  /// They make each operand's streams, if there is no table.
  std::vector<std::shared_ptr<const Kernel>> encoders = {};
};

void choose_way(const Target& /*target*/, const MatMul& /*step*/, MatMul::OfReals /*of*/,
                Multiplying& way) {
  way.defines = "-DUNIT=float -DTOTAL=float -DRESULT=float -DREALS=1";
}

void choose_way(const Target& /*target*/, const MatMul& /*step*/, const MatMul::OfLevels& of,
                Multiplying& way) {
  way.defines = text("-DUNIT=int -DTOTAL=", of.wide || of.accumulator ? "long" : "int",
                     " -DRESULT=", of.wide ? "long" : "int", " -DLEVELS=1");
  if (!of.accumulator) return;
  way.defines += " -DLIMITED=1";
  way.argument.accumulator_bits = of.accumulator->bits;
  way.argument.wraps = flag(of.accumulator->wraps);
  way.argument.tally = of.accumulator->tally;
}

void choose_way(const Target& target, const MatMul& step, const MatMul::OfStreams& of,
                Multiplying& way) {
  way.defines = "-DUNIT=int -DTOTAL=int -DRESULT=int ";
  if (const auto counts = counts_by_levels(step)) {
    way.defines += "-DTABLE=1";
    way.counts = DeviceQueue(target.context).upload(*counts);
    way.argument.stride = as_uint(counts->shape()[1]);
    return;
  }
  way.defines += "-DSTREAMS=1";
  way.argument.stride = as_uint(of.first.words());
  way.cost.sample_seconds *= static_cast<double>(2 * of.first.words());
  for (const Generate& streams : {Generate{step.first_elements(), of.first, 2},
                                  Generate{step.second_elements(), of.second, 2}}) {
    require_between("the number of words in the streams of a product's operand",
                    streams.output_bytes() / 8, 1, std::numeric_limits<i32>::max());
    way.cost.sample_bytes += streams.output_bytes();
    way.cost.sample_seconds +=
        way.encoders.emplace_back(prepare_step(target, streams))->cost().sample_seconds;
  }
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const MatMul& step) {
  Multiplying way{"",
                  {as_uint(step.rows), as_uint(step.depth), as_uint(step.columns), 0, 0, 0, 0},
                  streaming_cost(target, step.outputs() * step.depth)};
  std::visit([&](const auto& of) { choose_way(target, step, of, way); }, step.of);
  const Function& function =
      target.context.function({embedded_source({"matmul.cl"}), way.defines}, "matmul");
  const i64 bytes = step.output_bytes();
  const i64 tiles =
      step.matrices * ceil_div(step.rows, matmul_tile) * ceil_div(step.columns, matmul_tile);
  return kernel_of(way.cost, [=, &function](DeviceQueue& queue, const Batch& batch) {
    Buffer streams[2];
    for (std::size_t i = 0; i < way.encoders.size(); ++i) {
      Batch levels = batch;
      levels.operands = {batch.operands[i]};
      streams[i] = way.encoders[i]->run(queue, levels);
    }
    Buffer out = queue.allocate(batch.samples * bytes);
    queue.launch(function, batch.samples * tiles,
                 {batch.operands[0], batch.operands[1], out, way.counts, streams[0], streams[1],
                  batch.tallies, way.argument});
    return out;
  });
}

}  // namespace bitspike::detail::gpu
