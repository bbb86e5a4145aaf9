#include "simulator/numeric/elementary.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "simulator/numeric/soft_float.hpp"

namespace cudrive::sim::engine::elementary {
namespace {

// 1/1! + x/(1 + step)! + x^2/(1 + 2 step)! + ..., up to the term that is divided by last!.
double series(double x, std::size_t step, std::size_t last) {
  double sum = kInverseFactorials[last];
  for (std::size_t n = last; n > 1; n -= step) sum = sum * x + kInverseFactorials[n - step];
  return sum;
}

// e^x - 1, where |x| is at most ln(2) / 2.
double small_expm1(double x) { return x * series(x, 1, 13); }

// For at most a quarter of a turn either way.
double small_sin(double turns) {
  const double x = 2 * std::numbers::pi * turns;
  return x * series(-x * x, 2, 19);
}

double nearest_whole(double x) { return round_to_integral(x, Rounding::nearest); }

}  // namespace

double sin(double turns) {
  const double rest = std::fabs(turns) - nearest_whole(std::fabs(turns));
  const double sine = small_sin(std::fabs(rest) > 0.25 ? std::copysign(0.5, rest) - rest : rest);
  return std::signbit(turns) ? -sine : sine;
}

double cos(double turns) { return small_sin(0.25 - std::fabs(turns - nearest_whole(turns))); }

double log2(double x) {
  if (x == 0) return -std::numeric_limits<double>::infinity();
  if (x < 0) return std::numeric_limits<double>::quiet_NaN();
  if (!std::isfinite(x)) return x;
  int exponent = 0;
  std::frexp(x * std::numbers::sqrt2, &exponent);
  const double near_one = std::ldexp(x, 1 - exponent);
  // The logarithm of (1 + s) / (1 - s) is 2 (s + s^3 / 3 + s^5 / 5 + ...).
  const double s = (near_one - 1) / (near_one + 1);
  double sum = 0;
  for (int n = 19; n > 0; n -= 2) sum = sum * (s * s) + 1.0 / n;
  return exponent - 1 + 2 * std::numbers::log2e * s * sum;
}

double exp2(double x) {
  if (std::isnan(x)) return x;
  x = std::clamp(x, -200.0, 200.0);
  const double whole = nearest_whole(x);
  return std::ldexp(1 + small_expm1((x - whole) * std::numbers::ln2), static_cast<int>(whole));
}

double tanh(double x) {
  const double twice = 2 * std::fabs(x);
  const double grown = twice < 0.25 ? small_expm1(twice) : exp2(twice * std::numbers::log2e) - 1;
  return std::copysign(grown / (grown + 2), x);
}

}  // namespace cudrive::sim::engine::elementary
