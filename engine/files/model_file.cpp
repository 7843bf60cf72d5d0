// A network as fields, and as an HDF5 model. docs/traces.md specifies the format.

#include <algorithm>

#include "bitspike/engine/files/file_format.hpp"
#include "bitspike/engine/network/network.hpp"

namespace bitspike {

using namespace detail;

Fields detail::to_fields(const Network& network) {
  Fields fields{{{"input_shape", network.input_shape()}}};
  fields.values["output"] = network.output().name;
  std::int64_t index = 0;
  for (const auto& node : network.nodes()) {
    Fields& group = fields.groups[node.name] = to_fields(*node.layer);
    group.values["index"] = index++;
    group.values["sources"] = Shape(node.sources.begin(), node.sources.end());
    if (!node.delayed.empty())
      group.values["delayed"] = Shape(node.delayed.begin(), node.delayed.end());
  }
  return fields;
}

Network detail::network_from(const Fields& fields) {
  const auto count = std::ssize(fields.groups);
  std::map<std::int64_t, std::string> names{{Network::input, "input"}};
  for (const auto& group : fields.groups) {
    explained(text("layer '", group.first, "'"), [&] {
      const std::int64_t index = group.second.integer("index");
      require_between("its index", index, 0, count - 1);
      if (!names.emplace(index, group.first).second) fail("another layer has its index, ", index);
    });
  }
  std::vector<std::pair<std::string, AnyLayer>> layers;
  std::vector<Edge> edges;
  for (std::int64_t index = 0; index < count; ++index) {
    const std::string& name = names[index];
    explained(text("layer '", name, "'"), [&] {
      layers.emplace_back(name, layer_from(fields.group(name)));
      for (const std::int64_t source : fields.group(name).get<Shape>("sources")) {
        require_between("a source's index", source, Network::input, count - 1);
        edges.emplace_back(names[source], name);
      }
    });
  }
  Network network(layers, edges, fields.get<Shape>("input_shape"),
                  fields.find<std::string>("output"));
  for (const auto& node : network.nodes()) {
    const Shape saved = fields.group(node.name).find<Shape>("delayed").value_or(Shape());
    if (!std::ranges::equal(saved, node.delayed)) {
      fail("layer '", node.name, "': its delayed edges are not those that close the loops");
    }
  }
  return network;
}

void Network::save(const std::filesystem::path& path) const {
  write_file(path, FileKind::model, "network", to_fields(*this));
}

Network load(const std::filesystem::path& path) {
  return read_file(path, FileKind::model, [](const h5::Group& root) {
    return network_from(root.group("network").read());
  });
}

}  // namespace bitspike
