#include "server/core/receipt.h"

#include "base/sha256.h"

namespace stampede {
namespace {

Receipts::Item Common(const ResolvedKey& key, ByteView digest, std::string_view outcome) {
  return {.key = key.stored->name,
          .version = key.number,
          .kid = key.version == nullptr ? std::string_view() : key.version->kid,
          .digest = digest,
          .outcome = outcome};
}

}  // namespace

void AddReceipt(const SignItem& item, const ResolvedKey& key, std::string_view outcome,
                Receipts& receipts) {
  DigestBuffer buffer;
  const bool is_digest = item.input_case == SignItem::Input::kDigest;
  Receipts::Item receipt =
      Common(key, is_digest ? item.input : Digest(*item.hash, item.input, buffer), outcome);
  receipt.padding = PaddingName(*item.padding);
  receipt.hash = HashName(*item.hash);
  receipts.Add(receipt);
}

void AddReceipt(const DecryptItem& item, const ResolvedKey& key, std::string_view outcome,
                Receipts& receipts) {
  receipts.Add(Common(key, Sha256(item.ciphertext), outcome));
}

void AddReceipt(const BlindSignItem& item, const ResolvedKey& key, std::string_view outcome,
                Receipts& receipts) {
  receipts.Add(Common(key, Sha256(item.blinded_message), outcome));
}

}  // namespace stampede
