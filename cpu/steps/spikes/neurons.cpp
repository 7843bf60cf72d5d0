// The driver of neurons. A tile of them stays in the cache for all steps of a sequence.

#include <array>
#include <cstring>
#include <type_traits>

#include "bitspike/cpu/steps/spikes/level_product.hpp"
#include "bitspike/cpu/steps/spikes/spike_dense.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

// The constants of a layer's neurons, laid out for the kernels.

template <class Block>
Buffer allocate_blocks(i64 neurons) {
  return allocate_host(ceil_div(neurons, neuron_block) * i64{sizeof(Block)});
}

/// Sets one lane, and lowers `bound` to where that is exact and small.
void set_product(Products& products, i64 lane, const LevelProduct& product, i32& bound) {
  products.factor[lane] = product.factor();
  products.offset[lane] = product.offset();
  bound = static_cast<i32>(std::min<i64>(bound, product.largest_exact()));
}

class RealNeurons {
 public:
  using Value = float;

  explicit RealNeurons(const Neurons& step)
      : blocks_(allocate_blocks<RealNeuronBlock>(step.size())) {
    const auto& neurons = std::get<Tensor<RealNeuron>>(step.parameters);
    for (i64 at = 0; at < round_up(step.size(), neuron_block); ++at) {
      const RealNeuron& of = neurons[std::min(at, step.size() - 1)];
      RealNeuronBlock& to = elements<RealNeuronBlock>(blocks_)[at / neuron_block];
      const i64 lane = at % neuron_block;
      to.current_decay[lane] = of.current_decay;
      to.current_gain[lane] = of.current_gain;
      to.decay[lane] = of.decay;
      to.gain[lane] = of.gain;
      to.drift[lane] = of.drift;
      to.threshold[lane] = of.threshold;
      to.v_reset[lane] = of.v_reset;
      to.v_floor[lane] = of.v_floor;
      to.refractory[lane] = of.refractory;
    }
  }

  /// The job starts at this block. Returns 0, as none can overflow.
  i64 advance(const Isa& isa, const NeuronStep<float>& job, i64 block) const {
    isa.spikes.step_reals(job, elements<RealNeuronBlock>(blocks_) + block);
    return 0;
  }

 private:
  Buffer blocks_;
};

class IntNeurons {
 public:
  using Value = i32;

  explicit IntNeurons(const Neurons& step)
      : blocks_(allocate_blocks<IntNeuronBlock>(step.size())), bounds_{small_level, small_level,
                                                                       small_level, small_level,
                                                                       small_level, true} {
    const auto& neurons = std::get<Tensor<IntNeuron>>(step.parameters);
    const int shift = step.kind.shift;
    const bool floors = step.kind.floors != 0;
    // The neurons that fill the last block stay at rest, so that they never overflow.
    plain_.assign(neurons.begin(), neurons.end());
    plain_.resize(round_up(step.size(), neuron_block), {0, 0, 0, 0, 1 << shift, 2, 0, 0, 0});
    for (i64 at = 0; at < std::ssize(plain_); ++at) {
      const IntNeuron& of = plain_[at];
      IntNeuronBlock& to = elements<IntNeuronBlock>(blocks_)[at / neuron_block];
      const i64 lane = at % neuron_block;
      set_product(to.current_leak, lane, {-of.current_leak, 0, shift, floors}, bounds_.current);
      set_product(to.current_gain, lane, {of.current_gain, 0, shift, floors}, bounds_.input);
      set_product(to.leak, lane, {-of.leak, of.drift, shift, floors}, bounds_.voltage);
      set_product(to.gain, lane, {of.gain, 0, shift, floors}, bounds_.drive);
      to.threshold[lane] = of.threshold;
      to.v_reset[lane] = of.v_reset;
      to.v_floor[lane] = of.v_floor;
      to.refractory[lane] = of.refractory;
      bounds_.unit_gain &= of.gain == 1 << shift;
      const i64 threshold = std::max<i64>(std::abs(i64{of.threshold}), 1);
      bounds_.spikes = static_cast<i32>(std::min<i64>(bounds_.spikes, 4 * small_level / threshold));
    }
  }

  /// The job starts at this block. Returns how many overflowed.
  i64 advance(const Isa& isa, const NeuronStep<i32>& job, i64 block) const {
    return isa.spikes.step_integers(job, elements<IntNeuronBlock>(blocks_) + block, bounds_,
                                    &plain_[block * neuron_block]);
  }

 private:
  std::vector<IntNeuron> plain_;
  Buffer blocks_;
  NeuronBounds bounds_;
};

/// A `LevelScale` for each neuron.
class NeuronScale {
 public:
  NeuronScale(const LevelScale& scale, i64 neurons)
      : products_(allocate_blocks<Products>(neurons)) {
    for (i64 at = 0; at < round_up(neurons, neuron_block); ++at) {
      const i64 channel = at % std::ssize(scale.shift);
      plain_.multiplier.push_back(at < neurons ? scale.multiplier[channel] : 0);
      plain_.bias.push_back(at < neurons ? scale.bias[channel] : 0);
      plain_.shift.push_back(scale.shift[channel]);
      set_product(elements<Products>(products_)[at / neuron_block], at % neuron_block,
                  {plain_.multiplier[at], plain_.bias[at], plain_.shift[at], false}, bound_);
    }
  }

  /// `sums` and `out` start at the first of these blocks, and do not overlap.
  void apply(const Isa& isa, const i32* sums, Range blocks, i32* out) const {
    if (isa.spikes.scale(sums, elements<Products>(products_) + blocks.first, blocks.count, bound_,
                         out)) {
      return;
    }
    const i64 first = blocks.first * neuron_block;
    isa.levels_of_sums[0](sums,
                          {&plain_.multiplier[first], &plain_.shift[first], &plain_.bias[first]},
                          false, no_clip, out, blocks.count * neuron_block);
  }

 private:
  LevelScale plain_;
  Buffer products_;
  i32 bound_ = small_level;
};

/// The dense layer through which neurons feed themselves.
class OwnSynapses {
 public:
  OwnSynapses(const Isa& isa, const SpikeDense& step) : dense_(std::in_place, isa, step) {}
  OwnSynapses(const Isa& isa, const CycleConv& step)
      : cycles_(drive_step(isa, step)), row_bytes_(step.output_bytes()) {}

  Cost cost() const { return dense_ ? dense_->cost() : cycles_->cost(); }

  /// The spikes come both packed and as the neurons hold them.
  void add(Queue& queue, const u64* marks, void* spikes, i64 time, void* sums) const {
    if (dense_) return dense_->add(marks, 1, sums);
    const Buffer lent{{std::shared_ptr<void>(), spikes}, row_bytes_};
    const Buffer made = cycles_->run(queue, {.operands = {lent}, .first_step = time});
    std::memcpy(sums, made.handle.get(), row_bytes_);
  }

 private:
  std::optional<Synapses> dense_;
  std::unique_ptr<Kernel> cycles_;
  i64 row_bytes_ = 0;
};

constexpr i64 tile_neurons = 256;

using Slots = std::array<Buffer, Neurons::slots>;

template <class Constants>
class NeuronKernel final : public Kernel {
  using T = typename Constants::Value;
  static constexpr bool integer = std::is_same_v<T, i32>;
  static constexpr Number number = integer ? Number::level : Number::real;

 public:
  NeuronKernel(const Isa& isa, const Neurons& step)
      : isa_(isa),
        step_(step),
        size_(step.size()),
        row_bytes_(output_bytes(step)),
        slot_bytes_(state_bytes(step)),
        // With feedback, every neuron needs the spikes of all.
        tile_(std::min(step.feedback ? size_ : tile_neurons, size_)),
        constants_(step) {
    if (step.scale) scale_.emplace(*step.scale, size_);
    if (step.feedback) {
      std::visit([&](const auto& dense) { feedback_.emplace(isa, dense); },
                 step.feedback->synapses);
    }
    if (step.feedback && integer) feedback_scale_.emplace(*step.feedback->scale, size_);
    step_.feedback.reset();
  }

  Buffer run(Queue& queue, const Batch& batch) const override {
    Buffer result = allocate_host(batch.samples * row_bytes_);
    Slots after;
    for (int slot = 0; slot < Neurons::slots; ++slot) {
      if (slot_bytes_[slot] > 0) after[slot] = allocate_host(batch.sequences() * slot_bytes_[slot]);
    }
    const i64 tiles = ceil_div(size_, tile_);
    const auto run_tiles = [&](Range tasks) {
      const Planes planes(tile_);
      for (i64 task = tasks.first; task < tasks.end(); ++task) {
        const i64 first = task % tiles * tile_;
        run_tile(queue, batch, task / tiles, {first, std::min(tile_, size_ - first)}, planes,
                 result, after);
      }
    };
    parallel_ranges(batch.sequences() * tiles,
                    cost().sample_seconds * static_cast<double>(batch.steps) / tiles,
                    std::cref(run_tiles));
    std::ranges::move(after, batch.state);
    return result;
  }

  Cost cost() const override {
    Cost total = feedback_ ? feedback_->cost() : Cost{};
    total.sample_seconds += 3e-8 + (integer ? 5 : 3) * element_seconds * static_cast<double>(size_);
    return total;
  }

 private:
  /// Working arrays for a tile: the slots of the state, and then these.
  enum Plane { staged = Neurons::slots, scaled, own, own_scaled, marks, plane_count };
  class Planes {
   public:
    /// A line apart, so that they do not meet in the same sets of the cache.
    explicit Planes(i64 neurons)
        : stride_(round_up(neurons, neuron_block) + 16),
          buffer_(allocate_host(4 * plane_count * stride_)) {}
    template <class As = T>
    As* get(int plane) const {
      return reinterpret_cast<As*>(elements<u32>(buffer_) + plane * stride_);
    }

   private:
    i64 stride_;
    Buffer buffer_;
  };

  void run_tile(Queue& queue, const Batch& batch, i64 sequence, Range neurons, const Planes& planes,
                const Buffer& result, const Slots& after) const {
    const Range blocks{neurons.first / neuron_block, ceil_div(neurons.count, neuron_block)};
    const i64 in_state = sequence * size_ + neurons.first;
    load_state(batch, in_state, neurons.count, planes);
    NeuronStep<T> job{step_.kind,
                      blocks.count,
                      nullptr,
                      planes.get(Neurons::voltage),
                      planes.get(Neurons::current),
                      planes.get(Neurons::output),
                      planes.template get<i32>(Neurons::wait)};
    const i64 in_row = step_.form == SpikeForm::packed ? neurons.first / 8 : 4 * neurons.first;
    i64 overflows = 0;
    for (i64 step = 0; step < batch.steps; ++step) {
      const i64 row = sequence * batch.steps + step;
      const T* inputs = operand<T>(batch) + row * size_ + neurons.first;
      char* out = elements<char>(result) + row * row_bytes_ + in_row;
      if (tile_ < size_ && step + 2 < batch.steps) {
        for (i64 i = 0; i < neurons.count; i += 16)
          __builtin_prefetch(inputs + 2 * size_ + i, 0, 2);
        for (i64 i = 0; i < neurons.count && step_.form != SpikeForm::packed; i += 16) {
          __builtin_prefetch(out + 2 * row_bytes_ + 4 * i, 1, 2);
        }
      }
      if (feedback_) {
        feedback_->add(queue, planes.template get<u64>(marks), job.outputs, batch.step_of(row),
                       planes.get(own));
      }
      job.inputs = gather_inputs(inputs, neurons.count, blocks, planes);
      overflows += constants_.advance(isa_, job, blocks.first);
      if (feedback_) put_outputs(job, size_, SpikeForm::packed, planes.get(marks));
      if (step_.signal == Neurons::Signal::output) {
        put_outputs(job, neurons.count, step_.form, out);
      } else {
        const bool voltage = step_.signal == Neurons::Signal::voltage;
        std::memcpy(out, voltage ? job.voltages : job.currents, 4 * neurons.count);
      }
      if (feedback_) Heartbeat::checkpoint();
    }
    if (step_.tally) add_to_tally(batch, *step_.tally, overflows);
    for (int slot = 0; slot < Neurons::slots; ++slot) {
      if (slot_bytes_[slot] == 0) continue;
      T* to = elements<T>(after[slot]) + in_state;
      if (slot == Neurons::output) {
        put_outputs(job, neurons.count, SpikeForm::real, to);
      } else {
        std::memcpy(to, planes.get(slot), 4 * neurons.count);
      }
    }
  }

  void load_state(const Batch& batch, i64 first, i64 count, const Planes& planes) const {
    for (int plane = 0; plane <= own; ++plane) {
      const bool stored = plane < Neurons::slots && slot_bytes_[plane] > 0;
      T* to = planes.get(plane);
      if (stored) std::memcpy(to, elements<T>(batch.state[plane]) + first, 4 * count);
      std::fill(stored || plane >= staged ? to + count : to, to + round_up(count, neuron_block), 0);
    }
    if (!step_.keeps_output) return;
    const float* outputs = elements<float>(batch.state[Neurons::output]) + first;
    if (feedback_) isa_.spikes.pack(outputs, Number::real, count, planes.template get<u64>(marks));
    if constexpr (integer) {
      constexpr float one = 1;
      const i32 most = step_.kind.max_spikes;
      isa_.quantise({count, one, {-most, most, 0}}, &one, outputs, planes.get(Neurons::output),
                    count);
    }
  }

  /// The inputs of whole blocks.
  const T* gather_inputs(const T* inputs, i64 count, Range blocks, const Planes& planes) const {
    if (count % neuron_block != 0) inputs = std::copy_n(inputs, count, planes.get(staged)) - count;
    const auto through = [&](const std::optional<NeuronScale>& scale, const T* sums, Plane to) {
      if constexpr (integer) {
        if (scale) scale->apply(isa_, sums, blocks, planes.get(to));
      }
      return scale ? planes.get(to) : sums;
    };
    inputs = through(scale_, inputs, scaled);
    if (!feedback_) return inputs;
    isa_.spikes.add(inputs, through(feedback_scale_, planes.get(own), own_scaled), number, count,
                    planes.get(scaled));
    return planes.get(scaled);
  }

  void put_outputs(const NeuronStep<T>& job, i64 count, SpikeForm form, void* out) const {
    if (integer && step_.kind.max_spikes == 0) {
      isa_.spikes.scale_voltages(job.voltages, step_.unit, count, static_cast<float*>(out));
    } else if (form == SpikeForm::packed) {
      isa_.spikes.pack(job.outputs, number, count, static_cast<u64*>(out));
    } else if ((form == SpikeForm::level) == integer) {
      std::memcpy(out, job.outputs, 4 * count);
    } else {
      isa_.spikes.convert(job.outputs, number, count, out);
    }
  }

  const Isa& isa_;
  Neurons step_;
  i64 size_, row_bytes_;
  std::vector<i64> slot_bytes_;
  i64 tile_;
  Constants constants_;
  std::optional<NeuronScale> scale_, feedback_scale_;
  std::optional<OwnSynapses> feedback_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const Neurons& step) {
  if (step.parameters.index() == 0) return std::make_unique<NeuronKernel<RealNeurons>>(isa, step);
  return std::make_unique<NeuronKernel<IntNeurons>>(isa, step);
}

}  // namespace bitspike::detail::cpu
