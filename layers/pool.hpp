#pragma once

#include <optional>

#include "bitspike/core/steps/step.hpp"
#include "bitspike/layers/layer.hpp"

namespace bitspike {

struct PoolOptions {
  std::optional<Extent> stride = {};  ///< the kernel's size by default
  Pads pads = 0;                      ///< each smaller than the kernel
  bool ceil_mode = false;             ///< whether a last, partial window gives an output
};

namespace detail {

/// What the pools share: a window over each channel of (channels, height, width).
class PoolLayer : public Layer {
 public:
  Shape output_shape(const Shape& input) const override;
  Effect effect() const override {
    return reduction_ == Pool::Kind::max ? Effect::picks : Effect::adds;
  }
  std::optional<Counts> counts(const std::optional<Counts>& input,
                               const Shape& shape) const override;
  std::optional<Pooling> pooling(const Shape& input) const override;
  Fields fields() const override;
  Value lower(Lowering& lowering, const Value& input) const override;
  Window window(const Shape& input) const;

 protected:
  PoolLayer(Extent kernel, const PoolOptions& options, Pool::Kind reduction);

  Pool::Kind reduction() const { return reduction_; }

 private:
  Extent kernel_;
  ConvOptions spacing_;
  bool ceil_mode_;
  Pool::Kind reduction_;
};

}  // namespace detail

/// The largest value under each window. Padding never wins.
class MaxPoolLayer final : public detail::PoolLayer {
 public:
  explicit MaxPoolLayer(Extent kernel, const PoolOptions& options = {})
      : PoolLayer(kernel, options, detail::Pool::Kind::max) {}

  static constexpr const char* kind_name = "maxpool";
  static MaxPoolLayer from(const detail::Fields& fields);
};

/// The sum under each window.
class SumPoolLayer final : public detail::PoolLayer {
 public:
  explicit SumPoolLayer(Extent kernel, const PoolOptions& options = {})
      : PoolLayer(kernel, options, detail::Pool::Kind::sum) {}

  static constexpr const char* kind_name = "sumpool";
  static SumPoolLayer from(const detail::Fields& fields);
};

/// The mean under each window. Padding counts, as zeros, only with `count_include_pad`.
class AvgPoolLayer final : public detail::PoolLayer {
 public:
  explicit AvgPoolLayer(Extent kernel, const PoolOptions& options = {},
                        bool count_include_pad = false)
      : PoolLayer(
            kernel, options,
            count_include_pad ? detail::Pool::Kind::mean_with_pads : detail::Pool::Kind::mean) {}

  static constexpr const char* kind_name = "avgpool";
  static AvgPoolLayer from(const detail::Fields& fields);

  detail::Fields fields() const override;
};

}  // namespace bitspike
