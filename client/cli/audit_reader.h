#pragma once

#include <cstdint>
#include <map>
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

  // A period is named by so many characters of a line's time.
  explicit AuditReader(size_t period_size) : period_size_(period_size) {}

  // The last two name the line in findings.
  void Read(std::string_view line, std::string_view file, uint64_t number);
  // After the last line.
  void Finish();

  const Usage& usage() const { return usage_; }
  uint64_t lines() const { return lines_; }
  // Gaps and edits, of which only the first are listed.
  uint64_t faults() const { return faults_; }
  // Those, and what else the chain cannot vouch for.
  const std::vector<std::string>& findings() const { return findings_; }

 private:
  struct Chain {
    uint64_t seq = 0;
    std::string hash;  // Of its last line, in hexadecimal.
    bool stopped = false;
  };

  void Note(std::string finding);

  const size_t period_size_;
  std::map<std::string, Chain> chains_;  // By replica.
  Usage usage_;
  uint64_t lines_ = 0, other_lines_ = 0, faults_ = 0;
  std::vector<std::string> findings_;
};

}  // namespace stampede
