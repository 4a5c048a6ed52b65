#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "keystore/snapshot.h"
#include "server/auth/rules.h"

// What --check says of files that are valid, and yet probably not as their owner wants them.
namespace stampede {

// The keys' files, policies and folders that a group or all users can write.
std::vector<std::string> FindWritableKeys(std::span<const std::filesystem::path> folders);
std::vector<std::string> FindIdleRules(std::span<const Rule> rules, const Snapshot& keys);

}  // namespace stampede
