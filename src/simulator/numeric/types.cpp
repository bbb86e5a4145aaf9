#include "simulator/numeric/types.hpp"

namespace cudrive::sim::engine {

int position_among(std::string_view choices, std::string_view word) {
  for (int position = 0;; ++position) {
    const std::size_t space = choices.find(' ');
    if (choices.substr(0, space) == word) return position;
    if (space == std::string_view::npos) return -1;
    choices.remove_prefix(space + 1);
  }
}

std::optional<Type> type_named(std::string_view name) {
  if (name == "pred") return kPred;
  if (name == "f16x2") return kF16x2;
  if (name == "bf16") return kBf16;
  if (name == "bf16x2") return kBf16x2;
  if (name.empty()) return std::nullopt;
  const std::string_view width = name.substr(1);
  const int bits = width == "32"   ? 32
                   : width == "64" ? 64
                   : width == "16" ? 16
                   : width == "8"  ? 8
                                   : 0;
  // The letters are in the order of Type::Kind.
  const std::size_t kind = std::string_view("busf").find(name[0]);
  if (bits == 0 || kind == std::string_view::npos || name == "f8") return std::nullopt;
  return Type{static_cast<Type::Kind>(kind), static_cast<u8>(bits)};
}

std::optional<Space> space_named(std::string_view name) {
  if (name == "global") return Space::global;
  if (name == "const") return Space::constant;
  if (name == "shared" || name == "shared::cta" || name == "shared::cluster") return Space::shared;
  if (name == "local") return Space::local;
  if (name == "param" || name == "param::entry" || name == "param::func") return Space::param;
  if (name == "reg") return Space::reg;
  return std::nullopt;
}

}  // namespace cudrive::sim::engine
