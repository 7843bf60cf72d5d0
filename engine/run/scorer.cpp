#include "bitspike/engine/run/scorer.hpp"

#include <algorithm>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

float mean_of(double sum, i64 cycles) {
  return static_cast<float>(sum / static_cast<double>(cycles));
}

}  // namespace

Scorer::Scorer(const Program& program, i64 steps, std::optional<Tensor<i64>> labels,
               std::optional<Tensor<i64>> durations, i64 numerics, StopRule* stops)
    : program_(program),
      labels_(std::move(labels)),
      durations_(std::move(durations)),
      numerics_(numerics),
      stops_(stops),
      outputs_(labels_ || stops != nullptr || program.cycles > 0
                   ? element_count(program.output.shape)
                   : 0),
      correct_(labels_ ? steps : 0) {}

void Scorer::take(Block& block, i64 first_row) {
  const StandardFloatMode mode;
  count_tallies(block, first_row);
  if (numerics_ > 1) note_silenced(block, first_row);
  if (durations_) zero_padding(block, first_row);
  if (outputs_ > 0) add_outputs(block, first_row);
}

const i64* Scorer::durations_from(i64 first_row) const {
  return durations_ && numerics_ > 1 ? durations_->data() + first_row : nullptr;
}

i64 Scorer::kept_steps(const Block& block, i64 row) const {
  return std::clamp<i64>((*durations_)[row] - block.first_step, 0, block.steps);
}

void Scorer::count_tallies(const Block& block, i64 first_row) {
  i64 steps = block.rows * (program_.cycles == 0 ? block.steps : block.first_step == 0 ? 1 : 0);
  for (i64 row = 0; durations_from(first_row) != nullptr && row < block.rows; ++row) {
    steps -= block.steps - kept_steps(block, first_row + row);
  }
  const i64* tallies = block.tallies.data();
  for (const ClipSite& site : program_.clip_sites) {
    if (site.inputs > 0) {
      totals_.clipping[site.layer].clipped += tallies[ClipSite::clipped];
      totals_.clipping[site.layer].total += steps * site.inputs;
    }
    if (site.counts_overflows) totals_.overflows[site.layer] += tallies[ClipSite::overflowed];
    if (site.clips_are_overflows && numerics_ > 1)
      totals_.overflows[site.layer] += tallies[ClipSite::clipped];
    tallies += ClipSite::tallies;
  }
}

void Scorer::note_silenced(const Block& block, i64 first_row) {
  for (i64 row = 0; row < block.rows; ++row) {
    if (block.silenced[row] != 0 && !is_silenced(first_row + row))
      totals_.silenced.push_back(first_row + row);
  }
}

bool Scorer::is_silenced(i64 row) const {
  return std::ranges::binary_search(totals_.silenced, row);
}

void Scorer::zero_padding(Block& block, i64 first_row) const {
  for (i64 row = 0; row < block.rows && block.steps > 0; ++row) {
    const i64 kept = kept_steps(block, first_row + row);
    const auto zero = [&]<class T>(const Tensor<T>& values) {
      const Tensor<T> own = values.rows(row, 1);
      std::fill(const_cast<T*>(own.begin()) + own.size() / block.steps * kept,
                const_cast<T*>(own.end()), T{0});
    };
    for (const AnyTensor& values : block.values) std::visit(zero, values);
  }
}

void Scorer::add_steps(const Block& block, i64 row, i64 first_row, Running& running) const {
  const i64 sample = first_row + row;
  const float* output = std::get<Tensor<float>>(block.values.back()).data();
  output += row * block.steps * outputs_;
  std::vector<double> means(program_.cycles > 0 ? outputs_ : 0);
  for (i64 step = block.first_step; step < block.first_step + block.steps; ++step) {
    for (double& sum : running.sums) sum += *output++;
    const bool is_followed = stops_ != nullptr && (!durations_ || step < (*durations_)[sample]);
    if (!labels_ && !is_followed) continue;
    for (std::size_t i = 0; i < means.size(); ++i) means[i] = mean_of(running.sums[i], step + 1);
    const i64 best = first_maximum(means.empty() ? running.sums : means);
    const double share =
        means.empty() ? 1 : static_cast<double>(step + 1) / static_cast<double>(program_.cycles);
    if (is_followed)
      stops_->follow(sample, step + 1, means.empty() ? running.sums : means, best, share);
    if (labels_ && (numerics_ > 1 ? best : std::max<i64>(best, 0)) == (*labels_)[sample])
      running.right_steps.push_back(step);
  }
}

void Scorer::add_outputs(Block& block, i64 first_row) {
  const i64 finished = block.is_last && program_.cycles > 0 ? block.rows : 0;
  std::vector<float> means(finished * outputs_);
  std::mutex mutex;
  const auto add_rows = [&](Range rows) {
    std::vector<i64> correct(block.is_last ? correct_.size() : 0);
    for (i64 row = rows.first; row < rows.end(); ++row) {
      // Only a block of one row begins or ends within it.
      Running running =
          block.first_step > 0 ? std::move(under_way_) : Running{std::vector<double>(outputs_)};
      add_steps(block, row, first_row, running);
      if (!block.is_last) {
        under_way_ = std::move(running);
        return;
      }
      if (is_silenced(first_row + row)) running.right_steps.clear();
      for (const i64 step : running.right_steps) ++correct[step];
      for (i64 i = 0; finished > 0 && i < outputs_; ++i) {
        means[row * outputs_ + i] = mean_of(running.sums[i], block.first_step + block.steps);
      }
    }
    const std::lock_guard lock(mutex);
    for (std::size_t step = 0; step < correct.size(); ++step) correct_[step] += correct[step];
  };
  parallel_ranges(block.rows, 1e-9 * static_cast<double>(block.steps * outputs_), add_rows);
  if (program_.cycles == 0) return;
  block.values.back() =
      Tensor(with_leading_axis(finished, program_.output.shape), std::move(means));
}

void Scorer::report(Result& result) const {
  result.clipping = totals_.clipping;
  result.overflows = totals_.overflows;
  result.silenced = totals_.silenced;
  result.has_steps = program_.has_steps;
  if (!labels_) return;
  const StandardFloatMode mode;
  // Without a step, all sums are zero and the first class is predicted.
  result.correct = correct_.empty() ? std::ranges::count(*labels_, 0) : correct_.back();
  result.accuracy = static_cast<double>(*result.correct) / static_cast<double>(labels_->size());
  if (program_.has_time()) result.running_correct = Tensor({std::ssize(correct_)}, correct_);
}

Shape outputs_shape(const Program& program, const Shape& inputs) {
  return program.cycles > 0
             ? with_leading_axis(inputs[0], program.output.shape)
             : batch_shape(program, program.output, inputs[0], steps_of(program, inputs));
}

}  // namespace bitspike::detail
