#include "tests/pkcs11/token_fixture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <utility>

#include "absl/log/check.h"
#include "rsa/evp_key.h"
#include "rsa/test_keys.h"

// NOLINTBEGIN(concurrency-mt-unsafe): the environment changes only while there is one thread.
namespace stampede {
namespace {

std::string Program(const std::string& package, const std::string& name) {
  const char* elsewhere = std::getenv("STAMPEDE_PROGRAMS");
  return (elsewhere != nullptr ? elsewhere : package) + "/" + name;
}

}  // namespace

const PrivateKey& KeyNumber(int index) { return *TestKey(1024, 1024, 65537, index); }

Bytes DigestOf(Hash hash, const Bytes& message) {
  Bytes digest(DigestSize(hash));
  CHECK(EVP_Q_digest(nullptr, HashName(hash), nullptr, message.data(), message.size(),
                     digest.data(), nullptr));
  return digest;
}

void TokenTest::SetUp() {
  folder = "/tmp/stampede-XXXXXX";  // A socket's path must be short.
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  StartServer();
  StartAgent();
  setenv("STAMPEDE_AGENT", ("unix:" + folder + "/agent").c_str(), 1);
  void* library = dlopen("client/pkcs11/libstampede-pkcs11.so", RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  ASSERT_EQ(reinterpret_cast<CK_C_GetFunctionList>(dlsym(library, "C_GetFunctionList"))(&p11),
            CKR_OK);
  SetTimeout("60000");
}

void TokenTest::TearDown() {
  p11->C_Finalize(nullptr);
  // A sanitizer's finding shows in the code.
  if (agent != 0) {
    EXPECT_EQ(StopAgent(SIGTERM), 0);
  }
  std::filesystem::remove_all(folder);
}

void TokenTest::SetTimeout(const char* milliseconds) {
  p11->C_Finalize(nullptr);
  setenv("STAMPEDE_AGENT_TIMEOUT_MS", milliseconds, 1);
  ASSERT_EQ(p11->C_Initialize(nullptr), CKR_OK);
  session = Open();
}

void TokenTest::StartServer() {
  const PssRestrictions pss = {Hash::kSha256, Hash::kSha1, 20};
  server = ServerProcess::Start(
               {.key_files = {{"jwt.pem", TestPem(KeyNumber(0))},
                              {"wrap.pem", TestPem(KeyNumber(1))},
                              {"wrap.yaml", "purpose: decrypt\npaddings: [oaep, pkcs1v15]\n"},
                              {"mask.pem", std::string(AsText(ToPem(KeyNumber(2), pss)))}},
                .flags = {"--listen=unix:" + folder + "/server"},
                .binary = Program("server", "stampede-server")})
               .value();
}

void TokenTest::StartAgent() {
  std::array<std::string, 4> words = {Program("client", "stampede"), "agent",
                                      "--server=unix:" + folder + "/server",
                                      "--listen=unix:" + folder + "/agent"};
  const std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(),
                                          words[3].data()};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (folder + "/log").c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  CHECK_EQ(posix_spawn(&agent, arguments[0], &actions, nullptr, arguments.data(), environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  CHECK(AgentLogs("Serving on"));
}

int TokenTest::StopAgent(int signal) {
  kill(agent, signal);
  int status = 0;
  waitpid(std::exchange(agent, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

bool TokenTest::AgentLogs(const std::string& words) const {
  return Eventually([&] {
    std::ifstream log(folder + "/log");
    return std::string(std::istreambuf_iterator<char>(log), {}).find(words) != std::string::npos;
  });
}

CK_SESSION_HANDLE TokenTest::Open() const {
  CK_SESSION_HANDLE opened = 0;
  CHECK_EQ(p11->C_OpenSession(0, CKF_SERIAL_SESSION, nullptr, nullptr, &opened), CKR_OK);
  return opened;
}

std::vector<CK_OBJECT_HANDLE> TokenTest::Find(std::vector<pkcs11::Attribute> wanted) const {
  std::vector<CK_ATTRIBUTE> attributes;
  attributes.reserve(wanted.size());
  for (auto& [type, value] : wanted) attributes.push_back({type, value.data(), value.size()});
  CHECK_EQ(p11->C_FindObjectsInit(session, attributes.data(), attributes.size()), CKR_OK);
  std::vector<CK_OBJECT_HANDLE> found;
  CK_OBJECT_HANDLE next = 0;
  for (CK_ULONG count = 0; p11->C_FindObjects(session, &next, 1, &count) == CKR_OK && count == 1;)
    found.push_back(next);
  CHECK_EQ(p11->C_FindObjectsFinal(session), CKR_OK);
  return found;
}

CK_OBJECT_HANDLE TokenTest::Key(const std::string& label, CK_OBJECT_CLASS kind) const {
  const auto found = Find({{CKA_LABEL, label}, {CKA_CLASS, std::string(pkcs11::BytesOf(kind))}});
  CHECK_EQ(found.size(), 1U) << label;
  return found[0];
}

std::string TokenTest::Read(CK_OBJECT_HANDLE object, CK_ATTRIBUTE_TYPE type) const {
  CK_ATTRIBUTE attribute = {type};
  CHECK_EQ(p11->C_GetAttributeValue(session, object, &attribute, 1), CKR_OK);
  std::string value(attribute.ulValueLen, '\0');
  attribute.pValue = value.data();
  CHECK_EQ(p11->C_GetAttributeValue(session, object, &attribute, 1), CKR_OK);
  return value;
}

TokenTest::Output TokenTest::Run(CK_C_SignInit init, CK_C_Sign finish, CK_MECHANISM mechanism,
                                 CK_OBJECT_HANDLE key, Bytes input, CK_SESSION_HANDLE in) const {
  Output output = {init(in, &mechanism, key), Bytes(kMaxModulusSize)};
  CK_ULONG size = output.bytes.size();
  if (output.code == CKR_OK)
    output.code = finish(in, input.data(), input.size(), output.bytes.data(), &size);
  output.bytes.resize(size);
  return output;
}

CK_RV TokenTest::SignAndCheck(CK_OBJECT_HANDLE key, int signer, CK_SESSION_HANDLE in,
                              const Bytes& message) const {
  const auto [code, signature] = Run(p11->C_SignInit, p11->C_Sign, {CKM_SHA256_RSA_PKCS}, key,
                                     message, in == 0 ? session : in);
  if (code != CKR_OK) return code;
  PublicOperation verifier(KeyNumber(signer).public_key(),
                           {Purpose::kSign, Padding::kPkcs1v15, Hash::kSha256});
  return verifier.Verify(DigestOf(Hash::kSha256, message), signature, {}) ? CKR_OK
                                                                          : CKR_SIGNATURE_INVALID;
}

}  // namespace stampede
// NOLINTEND(concurrency-mt-unsafe)
