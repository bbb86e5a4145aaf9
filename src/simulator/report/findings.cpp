#include "simulator/report/findings.hpp"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "driver/text.hpp"

namespace cudrive::sim::checks {
namespace {

struct Findings {
  std::mutex mutex;
  std::set<std::string> reported;
  std::vector<std::string> waiting;
};

Findings& findings() {
  static auto* const all = new Findings;
  return *all;
}

}  // namespace

void report(std::string_view check, std::string one_place, std::string other_place,
            std::string text) {
  if (other_place < one_place) one_place.swap(other_place);
  const std::scoped_lock lock(findings().mutex);
  if (findings().reported.insert(concat(check, "\n", one_place, "\n", other_place)).second) {
    findings().waiting.push_back(concat(text, " [", check, "]"));
  }
}

std::vector<std::string> take_findings() {
  const std::scoped_lock lock(findings().mutex);
  // A warning is given once, but an error is repeated, to fail every test that meets the bug.
  if (chosen.are_errors) findings().reported.clear();
  return std::exchange(findings().waiting, {});
}

void forget_reported() {
  const std::scoped_lock lock(findings().mutex);
  findings().reported.clear();
}

}  // namespace cudrive::sim::checks
