#include "keystore/formats/dotnet_xml.h"

#include <algorithm>
#include <boost/property_tree/detail/rapidxml.hpp>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "keystore/formats/spelling.h"

namespace stampede {
namespace {

// This parses in place, whereas property_tree's read_xml would leave copies that nobody wipes.
namespace xml = boost::property_tree::detail::rapidxml;

constexpr int kMaxTags = 100;  // The parser recurses.

absl::Status Damaged() {
  return absl::InvalidArgumentError("a key in XML that is damaged or truncated; export it again");
}

}  // namespace

absl::StatusOr<ListedNumbers> ParseDotNetXml(std::string_view text) {
  if (std::ranges::count(text, '<') > kMaxTags) return Damaged();
  SecretVector<char> buffer(text.begin(), text.end());
  buffer.push_back('\0');
  const auto document = std::make_unique<xml::xml_document<>>();
  try {
    document->parse<xml::parse_validate_closing_tags>(buffer.data());
  } catch (const xml::parse_error&) {
    return Damaged();
  }
  const xml::xml_node<>* root = document->first_node();
  if (root == nullptr || root->first_node("Modulus") == nullptr) return Damaged();

  ListedNumbers key;
  for (const auto& [tag, number] : {std::pair{"Modulus", &key.n},
                                    {"Exponent", &key.e},
                                    {"D", &key.d},
                                    {"P", &key.p},
                                    {"Q", &key.q},
                                    {"DP", &key.dp},
                                    {"DQ", &key.dq},
                                    {"InverseQ", &key.q_inverse}}) {
    const xml::xml_node<>* element = root->first_node(tag);
    if (element == nullptr) continue;
    std::optional<SecretBytes> bytes = FromBase64({element->value(), element->value_size()});
    if (!bytes) return Damaged();
    *number = *std::move(bytes);
  }
  if (!key.d.empty()) return key;
  return absl::InvalidArgumentError("a public key, with no <D>; export it with ToXmlString(true)");
}

}  // namespace stampede
