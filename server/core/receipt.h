#pragma once

#include <string_view>

#include "server/audit/audit_log.h"
#include "server/core/items.h"
#include "server/core/resolved_key.h"

// What the audit log says of one item, whose fields have been checked and whose key exists.
namespace stampede {

void AddReceipt(const SignItem& item, const ResolvedKey& key, std::string_view outcome,
                Receipts& receipts);
void AddReceipt(const DecryptItem& item, const ResolvedKey& key, std::string_view outcome,
                Receipts& receipts);
void AddReceipt(const BlindSignItem& item, const ResolvedKey& key, std::string_view outcome,
                Receipts& receipts);

}  // namespace stampede
