#include "bitspike/engine/run/scorer.hpp"

#include <algorithm>

#include "bitspike/core/float_mode.hpp"

namespace bitspike::detail {

Scorer::Scorer(const Program& program, i64 steps, std::optional<Tensor<i64>> labels,
               std::optional<Tensor<i64>> durations, i64 numerics)
    : program_(program),
      labels_(std::move(labels)),
      durations_(std::move(durations)),
      numerics_(numerics),
      sums_(labels_ || program.cycles > 0 ? element_count(program.output.shape) : 0),
      correct_(labels_ ? steps : 0) {}

void Scorer::take(Block& block, i64 first_row) {
  const StandardFloatMode mode;
  count_tallies(block, first_row);
  if (numerics_ > 1) note_silenced(block, first_row);
  if (durations_) zero_padding(block, first_row);
  if (!sums_.empty()) add_outputs(block, first_row);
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

void Scorer::add_outputs(Block& block, i64 first_row) {
  const float* output = std::get<Tensor<float>>(block.values.back()).data();
  std::vector<double> means(program_.cycles > 0 ? sums_.size() : 0);
  std::vector<float> all_means;
  for (i64 row = 0; row < block.rows; ++row) {
    if (block.first_step == 0) std::ranges::fill(sums_, 0);
    for (i64 step = block.first_step; step < block.first_step + block.steps; ++step) {
      for (double& sum : sums_) sum += *output++;
      for (std::size_t i = 0; i < means.size(); ++i) {
        means[i] = static_cast<float>(sums_[i] / static_cast<double>(step + 1));
      }
      if (!labels_) continue;
      const i64 best = first_maximum(means.empty() ? sums_ : means);
      if ((numerics_ > 1 ? best : std::max<i64>(best, 0)) == (*labels_)[first_row + row])
        right_steps_.push_back(step);
    }
    if (!block.is_last) continue;
    if (is_silenced(first_row + row)) right_steps_.clear();
    for (const i64 step : right_steps_) ++correct_[step];
    right_steps_.clear();
    all_means.insert(all_means.end(), means.begin(), means.end());
  }
  if (program_.cycles == 0) return;
  block.values.back() =
      Tensor(with_leading_axis(block.is_last ? block.rows : 0, program_.output.shape),
             std::move(all_means));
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
