// Hints about caches, registers and the overlap of launches. None changes a result here.
#include "simulator/decode/decoder.hpp"
#include "simulator/instructions/families.hpp"

namespace cudrive::sim::engine {
namespace {

constexpr std::string_view kEvictions =
    "L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged";

void decode_prefetch(Decoder& d) {
  if (!d.take(kEvictions) && !d.take("tensormap")) d.require_one_of("L1 L2");
  d.address(0, d.take_space());
}

// A policy is opaque, and only the cache reads it.
void decode_policy(Decoder& d) {
  d.require_one_of("fractional range cvt");
  d.take_space();
  d.take("L2");
  while (d.take(kEvictions)) continue;
  d.emit(copy_bits, {d.destination(0, d.take_type("b64")), d.constant(0)});
  d.term(d.operand_count() - 1);
}

void decode_cache_lines(Decoder& d) {
  d.require_one_of(d.opcode() == "discard" ? "L2" : "L2::evict_normal");
  d.address(0, d.take_space());
  d.source(1, kB32);
}

void decode_register_limit(Decoder& d) {
  for (const char* choices : {"inc dec", "sync", "aligned"}) d.require_one_of(choices);
  d.source(0, d.take_type("u32"));
}

constexpr Opcode kOpcodes[] = {
    {"prefetch", decode_prefetch},
    {"prefetchu", decode_prefetch},
    {"createpolicy", decode_policy},
    {"applypriority", decode_cache_lines},
    {"discard", decode_cache_lines},
    {"setmaxnreg", decode_register_limit},
    {"griddepcontrol", [](Decoder& d) { d.require_one_of("launch_dependents wait"); }},
};

}  // namespace

Family hint_instructions() { return kOpcodes; }

}  // namespace cudrive::sim::engine
