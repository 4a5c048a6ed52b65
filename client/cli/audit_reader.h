#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace stampede {

// Checks the chains of an audit log, in which replicas' lines may mix, and sums its usage.
class AuditReader {
 public:
  struct Counts {
    uint64_t ok = 0, failed = 0;
  };
  // By period, identity, operation and key.
  using Usage = std::map<std::tuple<std::string, std::string, std::string, std::string>, Counts>;

  // A period is named by so many characters of a line's time. In a `partial` log, a replica's lines
  // may begin after its start.
  AuditReader(size_t period_size, bool partial) : period_size_(period_size), partial_(partial) {}

  // The last two name the line in findings.
  void Read(std::string_view line, std::string_view file, uint64_t number);
  // After the last line.
  void Finish();

  const Usage& usage() const { return usage_; }
  uint64_t lines() const { return lines_; }
  // Gaps and edits.
  uint64_t faults() const { return faults_; }
  // The first of those, and of what else the chain cannot vouch for.
  const std::vector<std::string>& findings() const { return findings_; }

 private:
  struct Chain {
    uint64_t seq = 0;
    std::string hash;  // Of its last line, in hexadecimal.
    bool stopped = false;
  };

  const size_t period_size_;
  const bool partial_;
  std::set<std::string> starts_;         // Their hashes.
  std::map<std::string, Chain> chains_;  // By replica.
  Usage usage_;
  uint64_t lines_ = 0, other_lines_ = 0, faults_ = 0, notes_ = 0;
  std::vector<std::string> findings_;
};

}  // namespace stampede
