// The steps of spiking networks that have several paths, with the choice left to the caller.
#pragma once

#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/spikes/arguments.h"

namespace bitspike::detail::gpu {

inline constexpr int delayed_rows = 8, plastic_threads = 256, plastic_outputs = 8;

/// A function of the program that the small steps of spiking networks share.
const Function& spike_function(Context& context, const char* name);

Trains trains_of(i64 elements, i64 blocks, bool blocks_first, i64 first_cycle, i64 cycles);
/// The packed rows of so many sequences. `function` is `pack_trains`.
Buffer packed_trains(DeviceQueue& queue, const Function& function, const Trains& trains,
                     const Buffer& in, i64 sequences);

/// Adds the weights of the inputs that fired. Batches of at least `tiled_rows` share them in tiles.
std::unique_ptr<Kernel> prepare_sparse(const Target& target, const SpikeDense& step,
                                       i64 tiled_rows);
/// As a product of bytes, for levels within +-127.
std::unique_ptr<Kernel> prepare_product(const Target& target, const SpikeDense& step);
/// Whether the tier has wgmma, and spike_wgmma.cl passes its self-test.
bool multiplies_spikes(const Target& target);
/// The same product on such a tier.
std::unique_ptr<Kernel> prepare_wgmma(const Target& target, const SpikeDense& step);

/// Keeps at most `table_bytes` of weights' bits at a time, or else those of a single cycle.
std::unique_ptr<Kernel> prepare_cycles(const Target& target, const CycleConv& step,
                                       i64 table_bytes);

/// A batch of at least `special_steps` steps gets a program for the layer's own kind.
std::unique_ptr<Kernel> prepare_neurons(const Target& target, const Neurons& step,
                                        i64 special_steps);

/// The weights of a `SpikeDense`, as synapses.cl takes them.
struct Synapses {
  /// Usable on other queues once this one has finished.
  Synapses(DeviceQueue& queue, const SpikeDense& step);

  /// (inputs, outputs in fours), and then a row of zeros.
  Buffer weights;
  Buffer bias;
  std::string defines;
};

bool fits_bytes(const SpikeDense& step);

/// The defines that say whether a program's numbers are reals or levels.
std::string number_defines(bool real);

}  // namespace bitspike::detail::gpu
