// Signs through any PKCS#11 module from many threads and processes, and prints a line of JSON.

#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "absl/log/check.h"
#include "rsa/public_operation.h"

namespace stampede {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

struct Options {
  std::string module, label, pin = "1234";
  int processes = 1, threads = 1, seconds = 3, warmup_seconds = 2;
};

// What the processes share.
struct Results {
  std::atomic<int64_t> signatures;
  std::array<std::atomic<int64_t>, 100'000> by_microseconds;  // A sample, where there are many.
};

class Token {
 public:
  explicit Token(const Options& options) {
    void* library = dlopen(options.module.c_str(), RTLD_NOW);
    CHECK(library != nullptr) << dlerror();  // NOLINT(concurrency-mt-unsafe)
    CHECK_EQ(reinterpret_cast<CK_C_GetFunctionList>(dlsym(library, "C_GetFunctionList"))(&p11_),
             CKR_OK);
    CK_C_INITIALIZE_ARGS arguments = {.flags = CKF_OS_LOCKING_OK};
    CHECK_EQ(p11_->C_Initialize(&arguments), CKR_OK);
    CK_ULONG count = slots_.size();
    CHECK_EQ(p11_->C_GetSlotList(CK_TRUE, slots_.data(), &count), CKR_OK);
    const CK_SESSION_HANDLE session = Open();
    Bytes pin(options.pin.begin(), options.pin.end());
    CHECK_EQ(p11_->C_Login(session, CKU_USER, pin.data(), pin.size()), CKR_OK);
    CK_OBJECT_CLASS kind = CKO_PRIVATE_KEY;
    std::string label = options.label;
    std::array wanted = {CK_ATTRIBUTE{CKA_CLASS, &kind, sizeof(kind)},
                         CK_ATTRIBUTE{CKA_LABEL, label.data(), label.size()}};
    CHECK_EQ(p11_->C_FindObjectsInit(session, wanted.data(), wanted.size()), CKR_OK);
    CHECK(p11_->C_FindObjects(session, &key_, 1, &count) == CKR_OK && count == 1)
        << "no key " << label;
    public_key_ =
        PublicKey::Create(Read(session, CKA_MODULUS), Read(session, CKA_PUBLIC_EXPONENT)).value();
  }

  // Counts what ends between the two times. OpenSSL verifies the last signature.
  void SignUntil(Clock::time_point start, Clock::time_point end, int sampling,
                 Results& results) const {
    const CK_SESSION_HANDLE session = Open();
    CK_MECHANISM mechanism = {CKM_SHA256_RSA_PKCS};
    Bytes signature(public_key_->size());
    std::array<uint8_t, sizeof(uint64_t)> message = {};
    int64_t counted = 0;
    for (uint64_t number = 0;; ++number) {
      message = BigEndian(number);
      CK_ULONG size = signature.size();
      const Clock::time_point before = Clock::now();
      CHECK_EQ(p11_->C_SignInit(session, &mechanism, key_), CKR_OK);
      CHECK_EQ(p11_->C_Sign(session, message.data(), message.size(), signature.data(), &size),
               CKR_OK);
      const Clock::time_point after = Clock::now();
      if (after >= end) break;
      if (after < start || counted++ % sampling != 0) continue;
      ++results.by_microseconds[std::min<size_t>((after - before) / microseconds(1),
                                                 results.by_microseconds.size() - 1)];
    }
    DigestBuffer buffer;
    CHECK(PublicOperation(*public_key_, {Purpose::kSign, Padding::kPkcs1v15, Hash::kSha256})
              .Verify(Digest(Hash::kSha256, message, buffer), signature, std::nullopt));
    results.signatures += counted;
  }

 private:
  CK_SESSION_HANDLE Open() const {
    CK_SESSION_HANDLE session = 0;
    CHECK_EQ(p11_->C_OpenSession(slots_[0], CKF_SERIAL_SESSION, nullptr, nullptr, &session),
             CKR_OK);
    return session;
  }

  Bytes Read(CK_SESSION_HANDLE session, CK_ATTRIBUTE_TYPE type) const {
    Bytes value(kMaxModulusSize);
    CK_ATTRIBUTE attribute = {type, value.data(), value.size()};
    CHECK_EQ(p11_->C_GetAttributeValue(session, key_, &attribute, 1), CKR_OK);
    value.resize(attribute.ulValueLen);
    return value;
  }

  CK_FUNCTION_LIST* p11_ = nullptr;
  std::array<CK_SLOT_ID, 16> slots_ = {};
  CK_OBJECT_HANDLE key_ = 0;
  std::optional<PublicKey> public_key_;
};

double MedianMilliseconds(const Results& results) {
  int64_t left = 0;
  for (const auto& count : results.by_microseconds) left += count;
  size_t bucket = 0;
  for (left /= 2; (left -= results.by_microseconds[bucket]) > 0;) ++bucket;
  return static_cast<double>(bucket) / 1000;
}

void Run(const Options& options) {
  void* shared =
      mmap(nullptr, sizeof(Results), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  PCHECK(shared != MAP_FAILED);
  Results& results = *new (shared) Results;
  const Clock::time_point start = Clock::now() + std::chrono::seconds(options.warmup_seconds);
  const Clock::time_point end = start + std::chrono::seconds(options.seconds);
  for (int process = 0; process < options.processes; ++process) {
    if (fork() != 0) continue;
    const Token token(options);
    std::vector<std::jthread> threads(options.threads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] { token.SignUntil(start, end, options.threads, results); });
    }
    threads.clear();
    _exit(0);
  }
  for (int status = 0; wait(&status) > 0;) CHECK_EQ(status, 0);
  std::printf(R"({"processes": %d, "threads": %d, "items_per_second": %ld, "p50_ms": %.3f})"
              "\n",
              options.processes, options.threads, results.signatures / options.seconds,
              MedianMilliseconds(results));
}

}  // namespace
}  // namespace stampede

int main(int argc, char** argv) {
  stampede::Options options;
  CLI::App app("Signs with SHA-256 and PKCS#1 v1.5 through a PKCS#11 module.");
  app.add_option("MODULE", options.module)->required();
  app.add_option("LABEL", options.label, "The private key's")->required();
  app.add_option("--pin", options.pin);
  app.add_option("--processes", options.processes)->check(CLI::Range(1, 256));
  app.add_option("--threads", options.threads, "In each process")->check(CLI::Range(1, 1000));
  app.add_option("--seconds", options.seconds)->check(CLI::Range(1, 600));
  CLI11_PARSE(app, argc, argv);
  stampede::Run(options);
}
