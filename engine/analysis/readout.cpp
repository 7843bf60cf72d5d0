// Eigen's products and solvers add in an order that depends on the processor's caches and vectors.
// Sums of scaled columns do not, so the normal equations are built and solved with those alone.

#include "bitspike/engine/analysis/readout.hpp"

#include <Eigen/Core>

#include "bitspike/core/finite.hpp"
#include "bitspike/core/float_mode.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::spikes {

using namespace detail;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

constexpr Index most_columns = 16384;
constexpr Index panel = 64;

/// Adds `sign` times a a^T to the lower triangle.
void add_products(Eigen::Ref<MatrixXd> lower, const Eigen::Ref<const MatrixXd>& a, double sign) {
  parallel_for(lower.cols(), [&](Index j) {
    const auto term = [&](Index k) { return (sign * a(j, k)) * a.col(k).tail(a.rows() - j); };
    auto column = lower.col(j).tail(a.rows() - j);
    Index k = 0;
    for (; k + 4 <= a.cols(); k += 4)
      column += (term(k) + term(k + 1)) + (term(k + 2) + term(k + 3));
    for (; k < a.cols(); ++k) column += term(k);
  });
}

/// Cholesky's method on the first `size` columns, which also solves L z = b for each row b below.
void factorise(MatrixXd& lower, Index size) {
  const VectorXd diagonal = lower.diagonal();
  for (Index first = 0; first < size; first += panel) {
    const Index end = std::min(first + panel, size);
    for (Index j = first; j < end; ++j) {
      auto column = lower.col(j).tail(lower.rows() - j);
      for (Index k = first; k < j; ++k) column -= lower(j, k) * lower.col(k).tail(column.size());
      if (column[0] <= 1e-12 * diagonal[j]) {
        fail("feature ", j,
             " is constant or follows from those before it, so the fit needs a larger ridge");
      }
      column *= 1 / std::sqrt(column[0]);
    }
    const Index rest = lower.rows() - end;
    add_products(lower.block(end, end, rest, size - end),
                 lower.block(end, first, rest, end - first), -1);
  }
}

void require_features(const Tensor<float>& features) {
  if (features.shape().size() != 2 || features.size() == 0) {
    fail("features must be (samples, features), with at least one of each, not ",
         shape_text(features.shape()));
  }
  require_between("the number of features", features.shape()[1], 1, most_columns - 1);
  require_finite("features", features);
}

Eigen::Map<const Eigen::VectorXf> row_of(const Tensor<float>& matrix, Index row) {
  return {matrix.data() + row * matrix.shape()[1], matrix.shape()[1]};
}

/// `target_of` gives a sample's vector of `outputs` numbers.
DenseLayer fit(const Tensor<float>& features, Index outputs,
               const std::function<VectorXd(Index)>& target_of, double ridge) {
  const StandardFloatMode mode;
  const Index samples = features.shape()[0];
  const Index size = features.shape()[1];
  require_between("the number of features and outputs", size + outputs, 2, most_columns);
  if (!(ridge >= 0 && std::isfinite(ridge)))
    fail("the ridge must be finite and at least 0, not ", ridge);
  const auto sample = [&](Index row) {
    VectorXd both(size + outputs);
    both.head(size) = row_of(features, row).cast<double>();
    both.tail(outputs) = target_of(row);
    return both;
  };

  VectorXd mean = VectorXd::Zero(size + outputs);
  for (Index row = 0; row < samples; ++row) mean += sample(row);
  mean /= static_cast<double>(samples);
  MatrixXd lower = MatrixXd::Zero(size + outputs, size);
  for (Index first = 0; first < samples; first += panel) {
    MatrixXd centred(size + outputs, std::min(panel, samples - first));
    for (Index k = 0; k < centred.cols(); ++k) centred.col(k) = sample(first + k) - mean;
    add_products(lower, centred, 1);
  }
  lower.diagonal().array() += ridge;
  factorise(lower, size);

  MatrixXd weights = lower.bottomRows(outputs);
  VectorXd bias = mean.tail(outputs);
  for (Index j = size - 1; j >= 0; --j) {
    Heartbeat::checkpoint();
    for (Index k = j + 1; k < size; ++k) weights.col(j) -= lower(k, j) * weights.col(k);
    weights.col(j) /= lower(j, j);
    bias -= mean[j] * weights.col(j);
  }
  return DenseLayer(weights, bias);
}

}  // namespace

DenseLayer fit_readout(const Tensor<float>& features, const Tensor<float>& targets, double ridge) {
  require_features(features);
  const Shape& shape = targets.shape();
  if (shape.size() != 2 || shape[0] != features.shape()[0] || shape[1] == 0) {
    fail("targets must be (", features.shape()[0], ", outputs), not ", shape_text(shape));
  }
  require_finite("targets", targets);
  return fit(
      features, shape[1],
      [&](Index row) -> VectorXd { return row_of(targets, row).cast<double>(); }, ridge);
}

DenseLayer fit_classifier(const Tensor<float>& features, const Tensor<std::int64_t>& labels,
                          double ridge) {
  require_features(features);
  if (const Shape needed{features.shape()[0]}; labels.shape() != needed) {
    fail("labels must have shape ", shape_text(needed), ", not ", shape_text(labels.shape()));
  }
  for (const Index label : labels) require_between("a label", label, 0, most_columns - 1);
  const Index classes = std::ranges::max(labels) + 1;
  return fit(
      features, classes,
      [&](Index row) -> VectorXd { return VectorXd::Unit(classes, labels[row]); }, ridge);
}

}  // namespace bitspike::spikes
