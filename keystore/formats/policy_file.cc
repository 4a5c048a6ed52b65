#include "keystore/formats/policy_file.h"

#include <algorithm>
#include <array>
#include <climits>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/yaml.h"
#include "keystore/file_name.h"
#include "keystore/jose.h"

namespace stampede {
namespace {

std::vector<Padding> PaddingsFor(Purpose purpose) {
  return {Padding::kPkcs1v15, purpose == Purpose::kSign ? Padding::kPss : Padding::kOaep};
}

// Reads the field's values, of which there is at least one, as a set of `choices`. `what` completes
// "... is not".
template <class T, class Choices>
absl::Status ReadChoices(const YamlNode& field, const Choices& choices, const char* (*name)(T),
                         std::string_view what, std::vector<T>& result) {
  const auto values = field.Scalars();
  if (!values.ok()) return values.status();
  if (values->empty()) {
    return field.Fault(absl::StrCat(field.name, " is an empty list, which allows nothing"));
  }
  std::set<T> chosen;
  for (const YamlNode& value : *values) {
    const auto found = std::ranges::find_if(
        choices, [&](T choice) { return absl::EqualsIgnoreCase(value.text, name(choice)); });
    if (found == choices.end()) {
      const std::string names =
          absl::StrJoin(choices, ", ", [&](std::string* out, T choice) { *out += name(choice); });
      return value.Fault(
          absl::StrCat(value.Quoted(), " is not ", what, "; choose from [", names, "]"));
    }
    chosen.insert(*found);
  }
  result.assign(chosen.begin(), chosen.end());
  return absl::OkStatus();
}

absl::Status ReadVersions(const YamlNode& field, std::vector<uint32_t>& result) {
  const auto values = field.Scalars();
  if (!values.ok()) return values.status();
  std::set<uint32_t> versions;
  for (const YamlNode& value : *values) {
    const std::optional<uint32_t> version = ParseVersion(value.text);
    if (!version) {
      return value.Fault(
          absl::StrCat(value.Quoted(), " is not a version, which is 1, 2, 3 and so on"));
    }
    versions.insert(*version);
  }
  result.assign(versions.begin(), versions.end());
  return absl::OkStatus();
}

absl::Status DoesNotApply(const YamlNode& field, const Policy& policy) {
  return field.Fault(absl::StrCat(
      field.name, " does not apply to `purpose: ", PurposeName(policy.purpose), "`; remove it"));
}

absl::Status ReadPurpose(const YamlNode& field, Policy& policy) {
  std::vector<Purpose> purposes;
  absl::Status status = field.ExpectScalar();
  status.Update(ReadChoices(field, kAllPurposes, PurposeName, "a supported purpose", purposes));
  if (status.ok()) policy = Policy::Default(purposes[0]);
  policy.states_purpose = true;
  return status;
}

absl::Status ReadAlg(const YamlNode& field, Policy& policy) {
  std::vector<const JoseAlgorithm*> choices, chosen;
  for (const JoseAlgorithm& algorithm : kJoseAlgorithms) {
    if (algorithm.purpose == policy.purpose) choices.push_back(&algorithm);
  }
  if (choices.empty()) return DoesNotApply(field, policy);
  absl::Status status = field.ExpectScalar();
  status.Update(ReadChoices(
      field, choices, +[](const JoseAlgorithm* algorithm) { return algorithm->name; },
      absl::StrCat("an alg for `purpose: ", PurposeName(policy.purpose), "`"), chosen));
  if (!status.ok()) return status;
  policy.paddings = {chosen[0]->padding};
  if (chosen[0]->hash) policy.hashes = {*chosen[0]->hash};
  policy.states_purpose = policy.states_paddings = policy.states_hashes = true;
  return absl::OkStatus();
}

absl::Status RepeatsAlg(const YamlNode& field) {
  return field.Fault(absl::StrCat("alg sets the ", field.name, " already; keep only one of them"));
}

absl::Status ReadPaddings(const YamlNode& field, Policy& policy) {
  if (policy.purpose == Purpose::kBlindSign) return DoesNotApply(field, policy);
  if (std::exchange(policy.states_paddings, true)) return RepeatsAlg(field);
  return ReadChoices(field, PaddingsFor(policy.purpose), PaddingName,
                     absl::StrCat("a padding for `purpose: ", PurposeName(policy.purpose), "`"),
                     policy.paddings);
}

absl::Status ReadHashes(const YamlNode& field, Policy& policy) {
  if (policy.purpose == Purpose::kBlindSign) return DoesNotApply(field, policy);
  if (std::exchange(policy.states_hashes, true)) return RepeatsAlg(field);
  return ReadChoices(field, kAllHashes, HashName, "a hash", policy.hashes);
}

absl::Status ReadDisabled(const YamlNode& field, Policy& policy) {
  return ReadVersions(field, policy.disabled);
}

absl::Status ReadPrimary(const YamlNode& field, Policy& policy) {
  std::vector<uint32_t> versions;
  absl::Status status = field.ExpectScalar();
  status.Update(ReadVersions(field, versions));
  if (status.ok()) policy.primary = versions[0];
  return status;
}

absl::Status ReadRetired(const YamlNode& field, Policy& policy) {
  if (policy.purpose != Purpose::kSign) return DoesNotApply(field, policy);
  absl::Status status = ReadVersions(field, policy.retired);
  if (!status.ok() || !policy.primary || !policy.Retires(*policy.primary)) return status;
  return field.Fault(absl::StrCat("version ", *policy.primary,
                                  " is the primary; promote another before you retire it"));
}

absl::Status ReadJwks(const YamlNode& field, Policy& policy) {
  if (absl::Status status = field.ExpectScalar(); !status.ok()) return status;
  if (!absl::SimpleAtob(field.text, &policy.jwks)) {
    return field.Fault(absl::StrCat(field.Quoted(), " is not true or false"));
  }
  if (policy.jwks && policy.purpose != Purpose::kSign) return DoesNotApply(field, policy);
  return absl::OkStatus();
}

absl::Status ReadAudit(const YamlNode& field, Policy& policy) {
  if (absl::Status status = field.ExpectScalar(); !status.ok()) return status;
  policy.audits_each = absl::EqualsIgnoreCase(field.text, "each");
  if (policy.audits_each || absl::EqualsIgnoreCase(field.text, "counts")) return absl::OkStatus();
  return field.Fault(
      absl::StrCat(field.Quoted(), " is not a way to audit; choose from [each, counts]"));
}

absl::Status ReadPassphraseFile(const YamlNode& field, Policy& policy) {
  if (absl::Status status = field.ExpectScalar(); !status.ok()) return status;
  if (field.text.empty() || field.text.size() > PATH_MAX || absl::StrContains(field.text, '\0')) {
    return field.Fault(absl::StrCat(field.name, " takes the path of a file"));
  }
  policy.passphrase_file = field.text;
  return absl::OkStatus();
}

absl::Status ReadWrappedPassphraseFile(const YamlNode& field, Policy& policy) {
  if (!policy.passphrase_file.empty())
    return field.Fault("passphrase_file is set too; keep only one of them");
  policy.passphrase_is_wrapped = true;
  return ReadPassphraseFile(field, policy);
}

struct FieldReader {
  std::string_view name;
  absl::Status (*read)(const YamlNode&, Policy&);
};
// They run in this order, so each may rely on those before it.
constexpr std::array<FieldReader, 11> kReaders = {{
    {"purpose", ReadPurpose},
    {"alg", ReadAlg},
    {"paddings", ReadPaddings},
    {"hashes", ReadHashes},
    {"primary", ReadPrimary},
    {"disabled", ReadDisabled},
    {"retired", ReadRetired},
    {"jwks", ReadJwks},
    {"audit", ReadAudit},
    {"passphrase_file", ReadPassphraseFile},
    {"wrapped_passphrase_file", ReadWrappedPassphraseFile},
}};

absl::StatusOr<Policy> ReadPolicy(std::string_view contents) {
  const absl::StatusOr<YamlNode> root = ParseYaml(contents);
  if (!root.ok()) return root.status();
  std::array<std::string_view, kReaders.size()> names;
  std::ranges::transform(kReaders, names.begin(), &FieldReader::name);
  if (absl::Status status = root->ExpectFields(names); !status.ok()) return status;
  // A file cut short must not turn a decryption key into a signing key.
  if (root->children.empty()) {
    return absl::InvalidArgumentError(
        "the policy is empty; state a field, such as `purpose: sign`");
  }

  Policy policy = Policy::Default(Purpose::kSign);
  for (const auto& [name, read] : kReaders) {
    const YamlNode* field = root->Find(name);
    if (field == nullptr) continue;
    if (absl::Status status = read(*field, policy); !status.ok()) return status;
  }
  return policy;
}

}  // namespace

absl::StatusOr<Policy> ParsePolicyFile(std::string_view contents) {
  absl::StatusOr<Policy> policy = ReadPolicy(contents);
  if (!policy.ok()) return WithInvisibleCause(policy.status(), contents);
  return policy;
}

Revocations ParseRevocations(std::string_view contents) {
  const YamlNode root = ParseYamlLeniently(contents).value_or(YamlNode());
  Revocations revocations;
  for (const YamlNode& field : root.children) {
    if (field.name == "primary") revocations.primary = ParseVersion(field.text);
    revocations.audits_each |= field.name == "audit" && absl::EqualsIgnoreCase(field.text, "each");
    if (field.name != "disabled" && field.name != "retired") continue;
    auto& list = field.name == "disabled" ? revocations.disabled : revocations.retired;
    const std::span<const YamlNode> items = field.Scalars().value_or(field.children);
    for (const YamlNode& item : items) {
      if (const auto version = ParseVersion(item.text)) list.push_back(*version);
    }
  }
  std::ranges::sort(revocations.disabled);
  std::ranges::sort(revocations.retired);
  return revocations;
}

}  // namespace stampede
