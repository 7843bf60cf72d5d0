#include <algorithm>
#include <array>

#include "bitspike/engine/files/hdf5/library.hpp"

namespace bitspike::detail::h5 {
namespace {

hid_t type_of(const AnyTensor& like) {
  return std::array{H5T_NATIVE_FLOAT, H5T_NATIVE_INT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64}.at(
      like.index());
}

AnyTensor tensor_for(const Calls& call, const Handle& type) {
  for (const AnyTensor& like :
       {AnyTensor(Tensor<float>()), AnyTensor(Tensor<std::int32_t>()),
        AnyTensor(Tensor<std::int64_t>()), AnyTensor(Tensor<std::uint64_t>())}) {
    if (call(H5Tequal(*type, type_of(like))) > 0) return like;
  }
  call.refuse("a dataset is not of float32, int32, int64 or uint64");
}

/// Whole rows where they are small, and small enough for a reader's chunk cache.
std::vector<hsize_t> chunk_shape(const Shape& shape) {
  std::vector<hsize_t> chunk(shape.size());
  std::int64_t room = 1 << 16;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    chunk[axis] = std::min(shape[axis], room);
    room /= static_cast<std::int64_t>(chunk[axis]);
  }
  return chunk;
}

Handle select(const Calls& call, hid_t dataset, const Shape& origin, const Shape& shape) {
  Handle space = call.own(H5Dget_space(dataset));
  const std::vector<hsize_t> count(shape.begin(), shape.end());
  std::vector<hsize_t> start(shape.size());
  std::ranges::copy(origin, start.begin());
  call(H5Sselect_hyperslab(*space, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  return space;
}

}  // namespace

Shape Dataset::shape() const {
  const Calls call(failure_);
  return extent_of(call, call.own(H5Dget_space(*id_)));
}

void Dataset::require_stored() const {
  const Calls call(failure_);
  const Handle properties = call.own(H5Dget_create_plist(*id_));
  if (H5Pget_layout(*properties) == H5D_VIRTUAL || call(H5Pget_external_count(*properties)) > 0) {
    call.refuse("a dataset keeps its values in another file");
  }
  const Shape extent = shape();
  if (extent.empty()) call.refuse("a dataset has no axes");
  // Deflate shrinks nothing more than 1,032 times, so a larger claim is refused before any memory
  // is asked for.
  const auto stored = static_cast<std::int64_t>(H5Dget_storage_size(*id_));
  if (4 * element_count(extent) / 1100 > stored) {
    call.refuse(
        text("a dataset claims shape ", shape_text(extent), " but holds ", stored, " bytes"));
  }
}

AnyTensor Dataset::read_rows(std::int64_t first, std::int64_t count) const {
  return read({first}, with_leading_axis(count, without_leading_axis(shape())));
}

AnyTensor Dataset::read(const Shape& origin, const Shape& part) const {
  const Calls call(failure_);
  const auto read_as = [&]<class T>(const Tensor<T>& like) -> AnyTensor {
    std::vector<T> values(element_count(part));
    if (!values.empty()) {
      call(H5Dread(*id_, type_of(like), *make_space(call, part), *select(call, *id_, origin, part),
                   H5P_DEFAULT, values.data()));
    }
    return Tensor(part, std::move(values));
  };
  return std::visit(read_as, tensor_for(call, call.own(H5Dget_type(*id_))));
}

void Dataset::write(const Shape& origin, const AnyTensor& part) const {
  const Calls call(failure_);
  const auto write_all = [&](const auto& tensor) {
    if (tensor.size() == 0) return;
    call(H5Dwrite(*id_, type_of(tensor), *make_space(call, tensor.shape()),
                  *select(call, *id_, origin, tensor.shape()), H5P_DEFAULT, tensor.data()));
  };
  std::visit(write_all, part);
}

Dataset Group::make_dataset(const std::string& name, const Shape& shape,
                            const AnyTensor& like) const {
  const Calls call(failure_);
  const Handle properties = call.own(H5Pcreate(H5P_DATASET_CREATE));
  call(H5Pset_obj_track_times(*properties, false));
  if (element_count(shape) > 0) {
    call(H5Pset_chunk(*properties, static_cast<int>(shape.size()), chunk_shape(shape).data()));
    call(H5Pset_shuffle(*properties));
    call(H5Pset_deflate(*properties, 1));
    call(H5Pset_fletcher32(*properties));
  }
  return {call.own(H5Dcreate2(*id_, escaped(name).c_str(), type_of(like), *make_space(call, shape),
                              *link_properties(call), *properties, H5P_DEFAULT)),
          failure_};
}

}  // namespace bitspike::detail::h5
