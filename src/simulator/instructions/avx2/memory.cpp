// Loads and stores whose lanes all stay within one area. Any other goes to the portable handler,
// which finds the fault if there is one.
#include "simulator/instructions/avx2/avx2.hpp"

#ifdef CUDRIVE_HAS_AVX2_HANDLERS
#include <cstring>

#include "simulator/instructions/avx2/targets.hpp"

namespace cudrive::sim::engine::avx2 {
namespace {

// What each lane of a group moves, as words.
template <u32 Bytes>
struct Payload {
  Ints words[(Bytes + 3) / 4];
};

// Changes between words that are sorted by lane, and lanes 0 and 4, 1 and 5, 2 and 6, 3 and 7.
CUDRIVE_INLINE Payload<16> transposed(const Payload<16>& rows) {
  const Joined top = joined({rows.words[0], rows.words[1]});
  const Joined bottom = joined({rows.words[2], rows.words[3]});
  return {{{_mm256_unpacklo_epi64(top.first.v, bottom.first.v)},
           {_mm256_unpackhi_epi64(top.first.v, bottom.first.v)},
           {_mm256_unpacklo_epi64(top.second.v, bottom.second.v)},
           {_mm256_unpackhi_epi64(top.second.v, bottom.second.v)}}};
}

template <class T>
CUDRIVE_INLINE T value_at(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

CUDRIVE_INLINE Ints halves_at(const std::byte* low, const std::byte* high) {
  return {_mm256_set_m128i(_mm_loadu_si128(reinterpret_cast<const __m128i*>(high)),
                           _mm_loadu_si128(reinterpret_cast<const __m128i*>(low)))};
}

// Plain loads are as quick as the instruction for gathering, and on some processors far quicker.
template <u32 Bytes>
CUDRIVE_INLINE Payload<Bytes> gather(const std::byte* host, const u32* offsets, Spacing spacing) {
  const std::byte* const first = host + offsets[0];
  if constexpr (Bytes == 16) {
    Payload<16> rows;
    for (int i = 0; i < 4; ++i) rows.words[i] = halves_at(host + offsets[i], host + offsets[i + 4]);
    return transposed(rows);
  } else if constexpr (Bytes == 8) {
    if (spacing == Spacing::same)
      return {{ints(value_at<u32>(first)), ints(value_at<u32>(first + 4))}};
    Joined values;
    if (spacing == Spacing::consecutive) {
      values = {halves_at(first, first + 32), halves_at(first + 16, first + 48)};
    } else {
      s64 each[kGroupSize];
      for (int i = 0; i < kGroupSize; ++i) each[i] = value_at<s64>(host + offsets[i]);
      values = {{_mm256_setr_epi64x(each[0], each[1], each[4], each[5])},
                {_mm256_setr_epi64x(each[2], each[3], each[6], each[7])}};
    }
    return {{parted(values).low, parted(values).high}};
  } else {
    using Unit = std::conditional_t<Bytes == 4, s32, std::conditional_t<Bytes == 2, u16, u8>>;
    if (spacing == Spacing::same) return {{{_mm256_set1_epi32(value_at<Unit>(first))}}};
    if (spacing == Spacing::consecutive) {
      const auto* const packed = reinterpret_cast<const __m128i*>(first);
      if constexpr (Bytes == 1) return {{{_mm256_cvtepu8_epi32(_mm_loadl_epi64(packed))}}};
      if constexpr (Bytes == 2) return {{{_mm256_cvtepu16_epi32(_mm_loadu_si128(packed))}}};
      return {{ints_at(first)}};
    }
    int each[kGroupSize];
    for (int i = 0; i < kGroupSize; ++i) each[i] = value_at<Unit>(host + offsets[i]);
    return {{{_mm256_setr_epi32(each[0], each[1], each[2], each[3], each[4], each[5], each[6],
                                each[7])}}};
  }
}

template <u32 Bytes>
struct WarpPayload {
  WarpInts words[(Bytes + 3) / 4];
};

template <u32 Bytes, Spacing kSpacing>
CUDRIVE_INLINE void gather_groups(const Targets& targets, WarpPayload<Bytes>& loaded) {
  for (int group = 0; group < kGroups; ++group) {
    const Payload<Bytes> payload =
        gather<Bytes>(targets.host, targets.offsets.data() + group * kGroupSize, kSpacing);
    for (u32 i = 0; i * 4 < Bytes; ++i) loaded.words[i].groups[group] = payload.words[i];
  }
}

// The operands are the `Count` elements of a vector, or one value. `Lengthens` is for 32 bits that
// go into a register of 64.
template <class T, u32 Count, bool Lengthens = false>
void load(Warp& warp, const Instruction& instruction) {
  constexpr u32 kSize = sizeof(T), kBytes = kSize * Count;
  Targets targets;
  if (!targets.find<kBytes>(warp, instruction, Access::read)) [[unlikely]]
    return instruction.fallback(warp, instruction);
  WarpPayload<kBytes> loaded;
  if (targets.spacing == Spacing::consecutive) {
    gather_groups<kBytes, Spacing::consecutive>(targets, loaded);
  } else if (targets.spacing == Spacing::same) {
    gather_groups<kBytes, Spacing::same>(targets, loaded);
  } else {
    gather_groups<kBytes, Spacing::scattered>(targets, loaded);
  }
  const Mask active = warp.active();
  for (u32 i = 0; i < Count; ++i) {
    Register& result = warp.write(instruction.operands[i]);
    WarpInts value = loaded.words[i * kSize / 4];
    if constexpr (kSize < 4) {
      for (Ints& group : value.groups)
        group =
            extended<8 * kSize, std::is_signed_v<T>>(group >> static_cast<int>(i * kSize % 4 * 8));
    }
    assign(result.low, active, value);
    if constexpr (kSize == 8) assign(result.high, active, loaded.words[2 * i + 1]);
    if constexpr (Lengthens) {
      for (Ints& group : value.groups)
        group = std::is_signed_v<T> ? signed_shift(group, 31) : ints(0);
      assign(result.high, active, value);
    }
  }
  if (warp.observer) announce(warp, instruction, targets, kBytes, Access::read, kAllLanes);
}

// A kernel's parameter, which the checks need not hear of.
template <u32 Bytes>
void load_parameter(Warp& warp, const Instruction& instruction) {
  KnownRange& range = warp.block.known_ranges[instruction.address.slot];
  if (range.instruction != &instruction) [[unlikely]]
    range.learn(warp, instruction, Access::read, Bytes);
  const std::byte* const bytes = range.host + range.first_offset;
  Register& result = warp.write(instruction.operands[0]);
  const Mask active = warp.active();
  assign(result.low, active, value_at<u32>(bytes));
  if constexpr (Bytes == 8) assign(result.high, active, value_at<u32>(bytes + 4));
}

// Lays out a group's values as they are to be in memory, with at least a word for each lane.
template <class T, u32 Count>
CUDRIVE_INLINE void stage(const Warp& warp, const Instruction& instruction, int group,
                          std::byte* staged) {
  constexpr u32 kSize = sizeof(T), kBytes = kSize * Count;
  Payload<kBytes> payload{};
  for (u32 i = 0; i < Count; ++i) {
    const Register& value = warp.read(instruction.operands[i]);
    Ints low = group_of(value.low, group);
    if constexpr (kSize < 4)
      low = extended<8 * kSize, false>(low) << static_cast<int>(i * kSize % 4 * 8);
    payload.words[i * kSize / 4] = payload.words[i * kSize / 4] | low;
    if constexpr (kSize == 8) payload.words[2 * i + 1] = group_of(value.high, group);
  }
  if constexpr (kBytes <= 4) {
    put(staged, payload.words[0]);
  } else {
    // Each of these holds a piece of the first four lanes, and one of the last four.
    constexpr u32 kPieces = kBytes / 4;
    if constexpr (kBytes == 16) {
      payload = transposed(payload);
    } else {
      const Joined values = joined({payload.words[0], payload.words[1]});
      payload = {{values.first, values.second}};
    }
    for (u32 i = 0; i < kPieces; i += 2) {
      const __m256i a = payload.words[i].v, b = payload.words[i + 1].v;
      put(staged + 16 * i, {_mm256_permute2x128_si256(a, b, 0x20)});
      put(staged + 16 * (i + kPieces), {_mm256_permute2x128_si256(a, b, 0x31)});
    }
  }
}

template <class T, u32 Count>
void store(Warp& warp, const Instruction& instruction) {
  constexpr u32 kBytes = static_cast<u32>(sizeof(T)) * Count, kStride = kBytes < 4 ? 4 : kBytes;
  Targets targets;
  if (!targets.find<kBytes>(warp, instruction, Access::write)) [[unlikely]]
    return instruction.fallback(warp, instruction);
  const Mask active = warp.active();
  const bool observed = warp.observer != nullptr;
  Mask changed = 0;
  if (targets.spacing == Spacing::consecutive && active == kAllLanes &&
      (kBytes == 4 || (kBytes > 4 && !observed))) {
    for (int group = 0; group < kGroups; ++group) {
      std::byte* const bytes = targets.host + targets.offsets[group * kGroupSize];
      const Ints old = observed ? ints_at(bytes) : ints(0);
      stage<T, Count>(warp, instruction, group, bytes);
      if (observed) changed |= lanes_of(~equal(old, ints_at(bytes)), group);
    }
  } else {
    std::byte staged[kWarpSize * kStride];
    for (int group = 0; group < kGroups; ++group)
      stage<T, Count>(warp, instruction, group, staged + group * kGroupSize * kStride);
    for (const int lane : Lanes{active}) {
      std::byte* const bytes = targets.host + targets.offsets[lane];
      const std::byte* const value = staged + lane * kStride;
      if (observed) changed |= Mask{std::memcmp(bytes, value, kBytes) != 0} << lane;
      std::memcpy(bytes, value, kBytes);
    }
  }
  if (observed) announce(warp, instruction, targets, kBytes, Access::write, changed);
}

// By the logarithms of the element's size and of the count.
constexpr Handler kLoads[4][3] = {{load<u8, 1>, load<u8, 2>, load<u8, 4>},
                                  {load<u16, 1>, load<u16, 2>, load<u16, 4>},
                                  {load<u32, 1>, load<u32, 2>, load<u32, 4>},
                                  {load<u64, 1>, load<u64, 2>}};
constexpr Handler kStores[4][3] = {{store<u8, 1>, store<u8, 2>, store<u8, 4>},
                                   {store<u16, 1>, store<u16, 2>, store<u16, 4>},
                                   {store<u32, 1>, store<u32, 2>, store<u32, 4>},
                                   {store<u64, 1>, store<u64, 2>}};

}  // namespace

Handler load_handler(Type type, u32 count, bool lengthens, bool is_parameter) {
  if (lengthens) {
    if (type.bits != 32 || count != 1) return nullptr;
    return type.is_signed() ? &load<s32, 1, true> : &load<u32, 1, true>;
  }
  if (type.is_signed() && type.bits < 32)
    return count != 1 ? nullptr : type.bits == 8 ? &load<s8, 1> : &load<s16, 1>;
  if (is_parameter && count == 1 && type.bits >= 32)
    return type.bits == 32 ? &load_parameter<4> : &load_parameter<8>;
  return kLoads[std::countr_zero(type.bytes())][count / 2];
}

Handler store_handler(Type type, u32 count) {
  return kStores[std::countr_zero(type.bytes())][count / 2];
}

}  // namespace cudrive::sim::engine::avx2
#endif
