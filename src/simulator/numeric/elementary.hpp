// Elementary functions, good to about 50 bits. The hosts' own differ in their last bits, and
// these use only operations that IEEE 754 defines exactly.
#pragma once

#include <array>

namespace cudrive::sim::engine::elementary {

inline constexpr auto kInverseFactorials = [] {
  std::array<double, 20> inverses{1};
  for (std::size_t n = 1; n < inverses.size(); ++n)
    inverses[n] = inverses[n - 1] / static_cast<double>(n);
  return inverses;
}();

// The angle is in whole turns.
double sin(double turns);
double cos(double turns);

double log2(double x);
// Beyond the range of a single, it gives some other number that is beyond it too.
double exp2(double x);
double tanh(double x);

}  // namespace cudrive::sim::engine::elementary
