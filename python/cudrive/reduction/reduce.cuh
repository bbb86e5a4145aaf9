// The one reduction algorithm. _plan.py shares out the work, and _source.py writes the kernel.
//
// Each output combines `length` terms. A team of threads within a block works on one output. When
// outputs are too few to fill the device, `splits` blocks share each of them and leave partial
// results. A second launch combines those or, on the default stream, the last block to finish.
// Either way, the order of operations does not depend on timing.

namespace cudrive {

constexpr int kReduceThreads = 256;

enum Stages : unsigned { kTerms = 1, kPartials = 2 };

struct Job {
  long long outputs;
  long long length;
  unsigned splits;
  unsigned team_size;  // A power of two.
  // From one member's threadIdx.x to the next. It is 1 when an output's terms are neighbours in
  // memory, and the number of teams in a block when those of neighbouring outputs are.
  unsigned member_step;
  unsigned stages;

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

// A team's part of `length` terms: every `splits`th tile, from the `split`th on.
template <class Index>
struct Share {
  Index length;
  unsigned split, splits;
};

// Tells a generic lambda how many neighbouring terms to read.
template <int Width>
struct RunOf {};

template <class T, int Width>
struct Terms {
  T terms[Width];
};

// A run of terms that an expression in `i` gives. The compiler can merge its loads into one where
// it knows that the pointers are aligned; NVRTC 12 does so for this recursion, but not for a loop.
template <int Width, class Index, class Term, class... Earlier>
__device__ auto evaluate(RunOf<Width> width, Index first, Term term, const Earlier&... earlier) {
  constexpr int kDone = sizeof...(Earlier);
  if constexpr (kDone == Width) {
    return Terms<decltype(term(first)), Width>{{earlier...}};
  } else {
    return evaluate(width, first, term, earlier..., term(first + kDone));
  }
}

// Combines Count terms as a balanced tree, which rounds less than a chain.
template <int Count, class Term, class Combine>
__device__ auto combine_tree(int first, Term term, Combine combine) {
  if constexpr (Count == 1) {
    return term(first);
  } else {
    const auto left = combine_tree<Count / 2>(first, term, combine);
    return combine(left, combine_tree<Count / 2>(first + Count / 2, term, combine));
  }
}

// One thread's share of one output. read(RunOf<W>, i) fetches W neighbours from term i on, and
// map(run, k) gives the kth of them. In each tile the thread has Depth runs in flight at once.
template <int Width, int Depth, class Index, class Total, class Read, class Map, class Combine>
__device__ Total accumulate(const Job& job, Share<Index> share, Total total, Read read, Map map,
                            Combine combine) {
  const Index length = share.length, team_size = job.team_size, member = job.member();
  const Index tile = team_size * (Width * Depth);
  Index start = share.split * tile;
#pragma unroll 1
  for (; start + tile <= length; start += share.splits * tile) {
    decltype(read(RunOf<Width>{}, start)) runs[Depth];
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      // Multiplying last shows the compiler that the run starts on a multiple of Width.
      runs[k] = read(RunOf<Width>{}, (start / Width + k * team_size + member) * Width);
    }
    const auto term = [&](int k) { return map(runs[k / Width], k % Width); };
    total = combine(total, combine_tree<Width * Depth>(0, term, combine));
  }
#pragma unroll 4
  for (Index i = start + member; i < length; i += team_size) {
    total = combine(total, map(read(RunOf<1>{}, i), 0));
  }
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

// Only launches on the default stream use this. They run one at a time, cannot be captured, and
// each leaves it at 0.
__device__ unsigned finished_blocks;

// True in the block that gets here last, which then sees what thread 0 of each block has written.
__device__ inline bool is_last_block() {
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(&finished_blocks, gridDim.y - 1) == gridDim.y - 1;
    __threadfence();
  }
  return __syncthreads_or(is_last);
}

template <int Width, int Depth, class Index, class Out, class Total, class Read, class Map,
          class Combine>
__device__ void reduce(const Job& job, Out* out, Total* partials, const Total& neutral, Read read,
                       Map map, Combine combine) {
  const long long output = job.output();
  const bool has_output = output < job.outputs;
  const bool leads_team = has_output && job.member() == 0;
  partials += output * job.splits;

  Total total = neutral;
  if (job.stages & kTerms) {
    const Share<Index> share{has_output ? static_cast<Index>(job.length) : 0, blockIdx.y,
                             gridDim.y};
    total = combine_team(job, accumulate<Width, Depth>(job, share, neutral, read, map, combine),
                         combine);
    if (job.splits > 1) {
      if (leads_team) partials[blockIdx.y] = total;
      if (!(job.stages & kPartials) || !is_last_block()) return;
    }
  }
  if (job.stages & kPartials) {
    const Share<int> share{has_output ? static_cast<int>(job.splits) : 0, 0, 1};
    const auto partial = [&](RunOf<1>, int split) { return partials[split]; };
    const auto as_it_is = [](Total value, int) { return value; };
    total = combine_team(job, accumulate<1, 8>(job, share, neutral, partial, as_it_is, combine),
                         combine);
  }
  if (leads_team) out[output] = convert<Out>(total);
}

template <int Width, class T>
__device__ T* assume_aligned(T* pointer) {
  return static_cast<T*>(__builtin_assume_aligned(pointer, Width == 1 ? 1 : Width * sizeof(T)));
}

}  // namespace cudrive
