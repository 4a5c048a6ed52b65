// Times two classes of secret in random order, and tells whether they differ.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "bench/leakage/welch.h"

namespace stampede::bench {

// `each` cases of either class, which have a `first_class`. A fixed class repeats one, so that both
// use the caches alike. They are made in random order, so that addresses say nothing of classes.
template <class Case, class Fill>
std::vector<Case> MakeCases(int each, const Fill& fill) {
  std::vector<int> order(2 * static_cast<size_t>(each));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(std::random_device{}()));
  std::vector<Case> cases(order.size());
  for (size_t i = 0; i < cases.size(); ++i) {
    cases[i].first_class = order[i] < each;
    fill(cases[i], order[i]);
  }
  return cases;
}

// Times subject(a random case), after prepare(that case), until `duration` or a million samples.
template <class Case, class Prepare, class Subject>
std::vector<Sample> Collect(std::vector<Case>& cases, std::chrono::duration<double> duration,
                            const Prepare& prepare, const Subject& subject) {
  using std::chrono::steady_clock;
  std::vector<Sample> samples;
  samples.reserve(1'000'000);
  std::mt19937 random(std::random_device{}());
  const auto end = steady_clock::now() + duration;
  while (samples.size() < samples.capacity() && steady_clock::now() < end) {
    Case& chosen = cases[random() % cases.size()];
    prepare(chosen);
    const auto start = steady_clock::now();
    subject(chosen);
    const std::chrono::duration<double, std::nano> time = steady_clock::now() - start;
    samples.push_back({chosen.first_class, time.count()});
  }
  return samples;
}

// Prints a row, and returns whether Welch's t tells the classes apart.
inline bool Differ(std::string_view name, const std::vector<Sample>& samples) {
  constexpr double kThreshold = 4.5;
  const Welch all = CompareClasses(samples, 1), quick = CompareClasses(samples, 0.9);
  absl::PrintF("%-52s %8d %9.2f %9.2f %12.1f\n", name, samples.size(), all.t, quick.t,
               kThreshold * std::min(all.standard_error, quick.standard_error));
  return !(std::abs(all.t) < kThreshold && std::abs(quick.t) < kThreshold);
}

}  // namespace stampede::bench
