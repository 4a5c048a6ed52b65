// What a process sends to the agent's socket, from its bytes to the API's request or a search.
#include "absl/log/check.h"
#include "client/agent/token_objects.h"
#include "client/agent/token_requests.h"
#include "client/pkcs11/wire.h"
#include "rsa/public_key_encoding.h"
#include "rsa/signature_padding.h"
#include "rsa/test_keys.h"
#include "tests/fuzz/target.h"

namespace stampede::fuzz {
namespace {

using pkcs11::Arrival;
using pkcs11::Request;
using pkcs11::Verb;

std::vector<v1::Key> OneKey() {
  v1::Key key;
  key.set_name("jwt");
  key.set_primary_version(1);
  v1::KeyVersion& version = *key.add_versions();
  version.set_version(1);
  version.set_state(v1::KEY_STATE_ENABLED);
  version.set_public_key(AsText(ToSubjectPublicKeyInfo(TestKey(1024, 1024)->public_key())));
  return {key};
}

bool Serves(std::string_view frame) {
  Request request;
  if (FromFrame(frame, request) != Arrival::kWhole) return false;
  CHECK(ToFrame(request).view() == frame);
  Request unused;
  CHECK(FromFrame(frame.substr(0, frame.size() / 2), unused) == Arrival::kPartial);
  if (request.verb == Verb::kFind) {
    static const agent::TokenObjects kObjects(OneKey());
    for (const pkcs11::Object& object : kObjects.Find(request.wanted)) {
      for (const auto& [type, value] : request.wanted)
        CHECK_EQ(ValueOf(object.attributes, type), value);
    }
    return true;
  }
  agent::PartialHash partial;
  if (request.timeout_ms % 2 == 0) {  // As if a part had come before.
    CHECK_OK(agent::Translate({.verb = Verb::kHashPart, .scheme = {.hash = 2}}, partial));
  }
  const absl::Status status = agent::Translate(request, partial).status();
  if (!status.ok()) CheckMessage(status);
  CHECK_EQ(agent::CodeOf(status) == CKR_OK, status.ok());
  return status.ok();
}

// A mutation seldom keeps a frame's size right, so the input is tried as a body too.
bool RunAgent(std::string_view input) {
  pkcs11::Buffer frame;
  frame.Append(pkcs11::kMagic);
  pkcs11::Write(input, frame);
  return Serves(input) || Serves(frame.view());
}

std::vector<std::string> AgentSeeds() {
  constexpr size_t kDigestInfoSize = 51;
  std::array<uint8_t, 128> block = {};
  EncodePkcs1v15(Hash::kSha256, Bytes(32, 'd'), block);
  const pkcs11::KeyPin key = {"jwt", 1, "kid"};
  const pkcs11::Scheme pss = {CKM_RSA_PKCS_PSS, true, 2, 2, 32},
                       oaep = {CKM_RSA_PKCS_OAEP, false, 2, 0, 0, "label"};
  std::vector<std::string> seeds;
  for (const Request& request : std::initializer_list<Request>{
           {Verb::kSign, 1, key, {}, false, AsText(ByteView(block).last(kDigestInfoSize))},
           {Verb::kSign, 2, key, pss, true, "the last part"},
           {Verb::kVerify, 1, key, pss, false, "message", "signature"},
           {Verb::kHashPart, 2, key, pss, true, "a part"},
           {Verb::kEncrypt, 1, key, oaep, false, "plaintext"},
           {Verb::kDecrypt, 1, key, {}, false, "ciphertext"},
           {.verb = Verb::kFind, .wanted = {{CKA_LABEL, "jwt"}, {CKA_TOKEN, "\1"}}}}) {
    seeds.emplace_back(ToFrame(request).view());
    seeds.push_back(seeds.back().substr(pkcs11::kHeaderSize));
  }
  return seeds;
}

}  // namespace

const Target kAgent = {"agent", AgentSeeds, RunAgent};

}  // namespace stampede::fuzz
