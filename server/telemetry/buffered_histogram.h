#pragma once

#include <prometheus/histogram.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

namespace stampede {

// Stands before a prometheus::Histogram, whose mutex every call would otherwise take. Thread-safe.
class BufferedHistogram {
 public:
  // `histogram` has these bounds, and outlives it.
  BufferedHistogram(prometheus::Histogram& histogram, std::vector<double> bounds)
      : histogram_(histogram), bounds_(std::move(bounds)), counts_(bounds_.size() + 1) {}

  void Observe(double value) {
    ++counts_[std::ranges::lower_bound(bounds_, value) - bounds_.begin()];
    sum_ += value;
  }

  // Hands over what has been observed since the last time.
  void Flush() {
    std::vector<double> counts(counts_.size());
    for (size_t i = 0; i < counts.size(); ++i) counts[i] = counts_[i].exchange(0);
    histogram_.ObserveMultiple(counts, sum_.exchange(0));
  }

 private:
  prometheus::Histogram& histogram_;
  const std::vector<double> bounds_;
  std::vector<std::atomic<uint64_t>> counts_;
  std::atomic<double> sum_ = 0;
};

}  // namespace stampede
