#include "bitspike/layers/registry.hpp"

#include "bitspike/core/float_mode.hpp"

namespace bitspike::detail {
namespace {

using Reader = AnyLayer (*)(const Fields&);

template <class... Kinds>
std::map<std::string, Reader> readers(LayerList<Kinds...> /*list*/) {
  return {
      {Kinds::kind_name, [](const Fields& fields) -> AnyLayer { return Kinds::from(fields); }}...};
}

}  // namespace

Fields to_fields(const Layer& layer) {
  Fields fields = layer.fields();
  fields.values["kind"] = layer.kind();
  return fields;
}

AnyLayer layer_from(const Fields& fields) {
  const StandardFloatMode mode;
  static const auto known = readers(AllLayers());
  return choose("the kind of layer", fields.word("kind"), known)(fields);
}

}  // namespace bitspike::detail
