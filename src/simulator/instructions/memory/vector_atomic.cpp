// The atomics of sm_90 on bfloat16 and on vectors of floats. Each element is atomic by itself.
#include <cstring>

#include "simulator/exec/access.hpp"
#include "simulator/instructions/arithmetic/reduction.hpp"
#include "simulator/instructions/details.hpp"
#include "simulator/instructions/families.hpp"
#include "simulator/instructions/memory/memory.hpp"

namespace cudrive::sim::engine {
namespace {

struct VectorAtomic {
  Reduction reduction;
  std::vector<Operand> values;
  std::vector<Operand> results;
};

void update_vector(Warp& warp, const Instruction& instruction) {
  const auto& [reduction, values, results] = details_of<VectorAtomic>(warp, instruction);
  const u32 size = reduction.type.bytes(), total = size * static_cast<u32>(values.size());
  Accessor memory(warp, Access::atomic, total);
  Row addresses;
  for (const int lane : Lanes{warp.active()}) {
    addresses[lane] = resolve(warp, instruction.address, lane);
    std::byte* const bytes = memory.at(addresses[lane], lane);
    std::array<u64, 8> old{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&old[i], bytes + i * size, size);
      const u64 updated = reduction(old[i], warp.read(values[i])[lane]);
      std::memcpy(bytes + i * size, &updated, size);
    }
    for (std::size_t i = 0; i < results.size(); ++i) warp.write(results[i])[lane] = old[i];
  }
  if (warp.observer)
    announce(warp, warp.active(), addresses, total, Access::atomic, instruction.address.ordering);
}

}  // namespace

void decode_vector_atomic(Decoder& d) {
  VectorAtomic atomic{take_reduction(d, "f16 bf16 f16x2 bf16x2 f32"), {}, {}};
  const Type type = atomic.reduction.type;
  const std::size_t count = std::size_t{1} << (d.take_one_of("v2 v4 v8") + 1);
  std::size_t position = 0;
  if (d.opcode() == "atom") atomic.results = d.destinations(d.term(position++), count, type);
  Address address = d.address(position++, d.take_space());
  address.ordering = take_memory_order(d, Ordering::relaxed);
  atomic.values = d.sources(d.term(position++), count, type);
  take_cache_hints(d, position);
  emit_with_details(d, update_vector, {}, std::move(atomic)).address = address;
}

}  // namespace cudrive::sim::engine
