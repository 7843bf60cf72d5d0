#include "bitspike/layers/design/link.hpp"

namespace bitspike::detail {
namespace {

const std::map<std::string, Link::Kind> link_kinds{{"rescaled", Link::Kind::Rescaled},
                                                   {"direct", Link::Kind::Direct},
                                                   {"regenerated", Link::Kind::Regenerated}};

}  // namespace

void validate(const Link& link) {
  require_between("a link's delay", link.delay, 0, max_length);
  if (is_automatic(link.generator)) return;
  if (link.kind != Link::Kind::Regenerated)
    fail("only a link that is 'regenerated' has a generator");
  validate(link.generator);
  width_of(link.generator, max_length);
}

Fields to_fields(const Link& link) {
  Fields fields;
  if (link.kind) fields.values["kind"] = word_for(*link.kind, link_kinds);
  if (link.delay != 0) fields.values["delay"] = link.delay;
  if (!is_automatic(link.generator)) fields.groups["generator"] = to_fields(link.generator);
  return fields;
}

Link link_from(const Fields& fields) {
  Link link{.delay = fields.find<i64>("delay").value_or(0)};
  if (fields.values.contains("kind")) link.kind = choose("a link", fields.word("kind"), link_kinds);
  if (fields.groups.contains("generator"))
    link.generator = generator_from(fields.group("generator"));
  validate(link);
  return link;
}

std::string describe(const Link& link) {
  std::string words = call_text("Link", to_fields(link));
  if (!is_automatic(link.generator))
    words.insert(words.size() - 1, ", generator=" + describe(link.generator));
  return words;
}

}  // namespace bitspike::detail
