#include "bitspike/engine/run/state.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/files/file_format.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// By first row.
using Pieces = std::map<i64, DeviceArray>;

template <class To, class From, class Convert>
State::ByLayer<To> converted(const State::ByLayer<From>& from, const Convert& convert) {
  State::ByLayer<To> to;
  for (const auto& [layer, values] : from) {
    for (const auto& [name, value] : values) to[layer].emplace(name, convert(value));
  }
  return to;
}

Shape whole_shape(const Pieces& pieces) {
  const auto& [first, last] = *pieces.rbegin();
  return with_leading_axis(first + last.shape()[0], without_leading_axis(last.shape()));
}

template <class T>
Tensor<T> joined_as(const Pieces& pieces) {
  if (pieces.size() == 1) return pieces.begin()->second.tensor<T>();
  std::vector<T> values;
  values.reserve(element_count(whole_shape(pieces)));
  for (const auto& [first, piece] : pieces) {
    const Tensor<T> rows = piece.template tensor<T>();
    values.insert(values.end(), rows.begin(), rows.end());
  }
  return {whole_shape(pieces), std::move(values)};
}

std::string dtype_of(const Pieces& pieces) { return pieces.begin()->second.dtype(); }

AnyTensor joined(const Pieces& pieces) {
  if (dtype_of(pieces) == "int32") return joined_as<i32>(pieces);
  return joined_as<float>(pieces);
}

std::vector<DeviceArray> one_piece(const AnyTensor& values) {
  const auto piece = std::visit([](const auto& own) { return DeviceArray(own.copy()); }, values);
  if (piece.shape().empty()) fail("a state's arrays have a row for each sequence, not shape ()");
  if (piece.dtype() != "int32") require_dtype<float>("a state's array that is not int32", piece);
  return {piece};
}

template <class T>
void require_values(const std::string& what, const Tensor<T>& values, const Bounds& bounds) {
  const T* wrong = std::ranges::find_if(values, [&](double value) {
    return value < bounds.low || value > bounds.high || (bounds.whole && value != std::rint(value));
  });
  if (wrong == values.end()) return;
  const auto low = static_cast<i64>(bounds.low);
  fail("under this design, the state's ", what, " must be ",
       bounds.whole ? text("whole numbers from ", low, " to ", static_cast<i64>(bounds.high))
                    : text("at least ", low),
       ", but the one at ", shape_text(position_of(wrong - values.begin(), values.shape())), " is ",
       *wrong);
}

}  // namespace

struct detail::StateContent {
  i64 step = 0;
  State::ByLayer<Pieces> pieces;
  State::ByLayer<double> units;
  State::ByLayer<Bounds> within;
  std::mutex mutex;
  State::ByLayer<AnyTensor> on_host;
};

State::State(const ByLayer<AnyTensor>& values, i64 step, const ByLayer<double>& units)
    : State(state_of_pieces(converted<std::vector<DeviceArray>>(values, one_piece), step)) {
  for (const auto& [layer, named] : units) {
    for (const auto& [name, unit] : named) {
      if (!values.contains(layer) || !values.at(layer).contains(name) ||
          !std::holds_alternative<Tensor<i32>>(values.at(layer).at(name))) {
        fail("there is a unit for ", layer, " ", name, ", which is no int32 array of the state");
      }
      if (!(unit > 0 && std::isfinite(unit)))
        fail("the unit of ", layer, " ", name, " must be positive and finite, not ", unit);
      content_->units[layer][name] = unit;
    }
  }
}

State detail::state_of_pieces(const State::ByLayer<std::vector<DeviceArray>>& pieces, i64 step,
                              State::ByLayer<double> units, State::ByLayer<Bounds> within) {
  require_between("a state's step", step, 0, i64{1} << 32);
  const auto numbered = [](const std::vector<DeviceArray>& arrays) {
    Pieces by_row;
    i64 row = 0;
    for (const DeviceArray& array : arrays) {
      by_row.insert_or_assign(row, array);
      row += array.shape()[0];
    }
    return by_row;
  };
  auto content = std::make_shared<StateContent>();
  content->step = step;
  content->units = std::move(units);
  content->within = std::move(within);
  content->pieces = converted<Pieces>(pieces, numbered);
  return State(std::move(content));
}

i64 State::step() const { return content_->step; }

State::ByLayer<Shape> State::shapes() const {
  return converted<Shape>(content_->pieces, whole_shape);
}

State::ByLayer<std::string> State::dtypes() const {
  return converted<std::string>(content_->pieces, dtype_of);
}

const State::ByLayer<double>& State::units() const { return content_->units; }

const State::ByLayer<AnyTensor>& State::values() const {
  const std::lock_guard lock(content_->mutex);
  if (content_->on_host.empty()) content_->on_host = converted<AnyTensor>(content_->pieces, joined);
  return content_->on_host;
}

std::optional<DeviceArray> detail::state_rows(const State& state, const std::string& layer,
                                              const std::string& name, i64 first, i64 count) {
  const auto arrays = state.content().pieces.find(layer);
  if (arrays == state.content().pieces.end() || !arrays->second.contains(name)) return {};
  const Pieces& pieces = arrays->second.at(name);
  const auto piece = pieces.find(first);
  if (piece != pieces.end() && piece->second.shape()[0] == count) return piece->second;
  return std::visit([&](const auto& all) { return DeviceArray(all.rows(first, count)); },
                    state.values().at(layer).at(name));
}

void detail::require_within(const State& state, const State::ByLayer<Bounds>& bounds) {
  if (state.content().within == bounds) return;
  const StandardFloatMode mode;
  for (const auto& layer : bounds) {
    for (const auto& array : layer.second) {
      if (array.second == Bounds()) continue;
      const auto check = [&](const auto& values) {
        require_values(text(layer.first, " ", array.first), values, array.second);
      };
      std::visit(check, state.values().at(layer.first).at(array.first));
    }
  }
}

Fields detail::to_fields(const State& state) {
  Fields fields{{{"step", state.step()}}};
  for (const auto& [layer, values] : state.values()) {
    for (const auto& array : values) {
      Field& field = fields.groups[layer].values[array.first];
      std::visit([&](const auto& tensor) { field = tensor; }, array.second);
    }
  }
  for (const auto& [layer, units] : state.units()) {
    fields.groups[layer].groups["units"].values.insert(units.begin(), units.end());
  }
  return fields;
}

State detail::state_from(const Fields& fields) {
  State::ByLayer<AnyTensor> values;
  State::ByLayer<double> units;
  for (const auto& [layer, group] : fields.groups) {
    for (const auto& [name, value] : group.values) {
      const auto* levels = std::get_if<Tensor<i32>>(&value);
      values[layer][name] = levels != nullptr ? AnyTensor(*levels) : group.get<Tensor<float>>(name);
    }
    if (!group.groups.contains("units")) continue;
    for (const auto& unit : group.group("units").values)
      units[layer][unit.first] = group.group("units").get<double>(unit.first);
  }
  return State(values, fields.integer("step"), units);
}

void State::save(const std::filesystem::path& path) const {
  write_file(path, FileKind::state, "state", to_fields(*this));
}

State State::load(const std::filesystem::path& path) {
  return read_file(path, FileKind::state,
                   [](const h5::Group& root) { return state_from(root.group("state").read()); });
}

}  // namespace bitspike
