#include "bitspike/layers/registry.hpp"

#include <typeindex>

#include "bitspike/core/float_mode.hpp"

namespace bitspike {

using namespace detail;

namespace {

using Reader = AnyLayer (*)(const Fields&);

template <class... Kinds>
std::map<std::string, Reader> readers(LayerList<Kinds...> /*list*/) {
  return {
      {Kinds::kind_name, [](const Fields& fields) -> AnyLayer { return Kinds::from(fields); }}...};
}

template <class... Kinds>
std::map<std::type_index, const char*> kind_names(LayerList<Kinds...> /*list*/) {
  return {{typeid(Kinds), Kinds::kind_name}...};
}

}  // namespace

std::string Layer::kind() const {
  static const auto names = kind_names(AllLayers());
  return names.at(typeid(*this));
}

Fields detail::to_fields(const Layer& layer) {
  Fields fields = layer.fields();
  fields.values["kind"] = layer.kind();
  return fields;
}

AnyLayer detail::layer_from(const Fields& fields) {
  const StandardFloatMode mode;
  static const auto known = readers(AllLayers());
  return choose("the kind of layer", fields.word("kind"), known)(fields);
}

}  // namespace bitspike
