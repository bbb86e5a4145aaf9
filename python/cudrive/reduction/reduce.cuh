// The one reduction algorithm. _plan.py shares out the work, and _source.py writes the kernel.
//
// Each output combines `length` terms. A team of threads within a block works on one output. When
// outputs are too few to fill the device, `splits` blocks share each of them and leave partial
// results, which a second launch combines. There are no atomics and no state between calls, so
// the order of operations is fixed, and streams and graph replays cannot disturb each other.

namespace cudrive {

constexpr int kReduceThreads = 256;

struct Job {
  long long outputs;
  long long length;
  unsigned splits;
  unsigned team_size;  // A power of two.
  // From one member's threadIdx.x to the next. It is 1 when an output's terms are neighbours in
  // memory, and the number of teams in a block when those of neighbouring outputs are.
  unsigned member_step;
  unsigned is_second_launch;

  __device__ static unsigned divide(unsigned n, unsigned power_of_two) {
    return n >> __popc(power_of_two - 1);
  }

  __device__ unsigned member() const { return divide(threadIdx.x, member_step) & (team_size - 1); }

  __device__ long long output() const {
    const unsigned team =
        member_step == 1 ? divide(threadIdx.x, team_size) : threadIdx.x & (member_step - 1);
    return static_cast<long long>(blockIdx.x) * divide(kReduceThreads, team_size) + team;
  }
};

// Combines Count terms as a balanced tree, which rounds less than a chain.
template <int Count, class Item, class Map, class Combine>
__device__ auto combine_tree(const Item* items, Map map, Combine combine) {
  if constexpr (Count == 1) {
    return map(*items);
  } else {
    const auto left = combine_tree<Count / 2>(items, map, combine);
    return combine(left, combine_tree<Count / 2>(items + Count / 2, map, combine));
  }
}

// One thread's share of one output, whose term i is map(read(i)). In each tile the thread reads
// Depth runs of Width neighbours. The compiler merges a run's loads into one if it knows that the
// pointers are aligned and no inline assembly comes between, which is why `map` is a later step.
template <int Width, int Depth, class Index, class Total, class Read, class Map, class Combine>
__device__ Total accumulate(const Job& job, Index length, Total total, Read read, Map map,
                            Combine combine) {
  const Index team_size = job.team_size, member = job.member();
  const Index tile = team_size * (Width * Depth);
  Index start = blockIdx.y * tile;
#pragma unroll 1
  for (; start + tile <= length; start += gridDim.y * tile) {
    decltype(read(start)) items[Width * Depth];
#pragma unroll
    for (int k = 0; k < Width * Depth; ++k) {
      items[k] = read(start + (k / Width * team_size + member) * Width + k % Width);
    }
    total = combine(total, combine_tree<Width * Depth>(items, map, combine));
  }
#pragma unroll 4
  for (Index i = start + member; i < length; i += team_size) total = combine(total, map(read(i)));
  return total;
}

// The result is that of the team's first member. The whole block must call it.
template <class Total, class Combine>
__device__ Total combine_team(const Job& job, Total total, Combine combine) {
  const unsigned span = job.team_size * job.member_step;
  unsigned step = job.member_step;
#pragma unroll 1
  for (; step < span && step < kWarpSize; step *= 2) {
    total = combine(total, from_lane(total, threadIdx.x ^ step));
  }
  if (step < span) {
    __shared__ Words<Total> totals[kReduceThreads];
    totals[threadIdx.x] = Words<Total>::of(total);
    __syncthreads();
    if (job.member() == 0) {
#pragma unroll 1
      for (unsigned other = step; other < span; other += step) {
        total = combine(total, totals[threadIdx.x + other].value());
      }
    }
  }
  return total;
}

template <int Width, int Depth, class Index, class Out, class Total, class Read, class Map,
          class Combine>
__device__ void reduce(const Job& job, Out* out, Total* partials, Total total, Read read, Map map,
                       Combine combine) {
  const long long output = job.output();
  const bool has_output = output < job.outputs;
  partials += output * job.splits;
  if (has_output && job.is_second_launch) {
    const auto partial = [&](int split) { return partials[split]; };
    const auto as_it_is = [](Total value) { return value; };
    total = accumulate<1, 8, int>(job, job.splits, total, partial, as_it_is, combine);
  } else if (has_output) {
    total = accumulate<Width, Depth, Index>(job, job.length, total, read, map, combine);
  }
  total = combine_team(job, total, combine);
  if (!has_output || job.member() != 0) return;
  if (gridDim.y > 1) {
    partials[blockIdx.y] = total;
  } else {
    out[output] = convert<Out>(total);
  }
}

template <int Width, class T>
__device__ T* assume_aligned(T* pointer) {
  return static_cast<T*>(__builtin_assume_aligned(pointer, Width == 1 ? 1 : Width * sizeof(T)));
}

}  // namespace cudrive
