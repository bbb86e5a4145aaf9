// Which stream was given work last, in the whole process.
//
// A turn is an unbroken run of work on one stream. If the turn in which a block of memory was
// allocated is still going when the block is dropped, no other stream was given work that could use
// it. This holds however a kernel came by the address, and costs a launch one comparison.
#pragma once

#include <atomic>
#include <cstdint>

namespace cudrive::core {

// Never reused, as the driver's handles are.
using StreamId = std::uint32_t;
inline constexpr StreamId default_stream_id = 0;
// Stands for every stream of another library, and for no stream in particular.
inline constexpr StreamId unknown_stream_id = 1;

inline StreamId new_stream_id() {
  static constinit std::atomic<StreamId> last{unknown_stream_id};
  return ++last;
}

struct alignas(8) Turn {
  StreamId stream = unknown_stream_id;
  std::uint32_t number = 0;

  bool operator==(const Turn&) const = default;
};

inline constinit std::atomic<Turn> present_turn{};

// Call this before work is queued on `stream`, and after the memory for it is allocated.
inline Turn take_turn(StreamId stream) {
  Turn present = present_turn.load();
  while (present.stream != stream) {
    const Turn next{stream, present.number + 1};
    if (present_turn.compare_exchange_weak(present, next)) return next;
  }
  return present;
}

}  // namespace cudrive::core
