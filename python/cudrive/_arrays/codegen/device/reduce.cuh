// The one reduction algorithm. schedule.py shares out the work and writes the kernel.
//
// Each output combines `length` terms. A team of threads within a block works on one output. When
// outputs are too few to fill the device, `splits` blocks share each of them and leave partial
// results. A second launch combines those or, on the default stream, the last block to finish.
// Either way, the order of operations does not depend on timing.

namespace cudrive {

enum Stages : unsigned { kTerms = 1, kPartials = 2 };

struct Job {
  long long outputs;
  long long length;
  Teams teams;
  unsigned splits;
  unsigned stages;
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
  __device__ const T& operator()(int k) const { return terms[k]; }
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
    return combine(left, combine_tree<Count - Count / 2>(first + Count / 2, term, combine));
  }
}

// One thread's share of one output. read(RunOf<W>, i) fetches W neighbours from term i on, as a
// function that gives the kth of them. In each tile the thread has Depth runs in flight at once.
template <int Width, int Depth, class Index, class Total, class Read, class Combine>
__device__ Total accumulate(const Teams& teams, Share<Index> share, Total total, Read read,
                            Combine combine) {
  const Index length = share.length, team_size = teams.size, member = teams.member();
  const Index tile = team_size * (Width * Depth);
  Index start = share.split * tile;
#pragma unroll 1
  for (; start + tile <= length; start += share.splits * tile) {
    const auto runs = evaluate(RunOf<Depth>{}, 0, [&](int k) {
      // Multiplying last shows the compiler that the run starts on a multiple of Width.
      return read(RunOf<Width>{}, (start / Width + k * team_size + member) * Width);
    });
    const auto term = [&](int k) -> Total { return runs(k / Width)(k % Width); };
    total = combine(total, combine_tree<Width * Depth>(0, term, combine));
  }
#pragma unroll 4
  for (Index i = start + member; i < length; i += team_size) {
    total = combine(total, read(RunOf<1>{}, i)(0));
  }
  return total;
}

// The result is that of the team's first member. The whole block must call it.
template <class Total, class Combine>
__device__ Total combine_team(const Teams& teams, Total total, Combine combine) {
  const unsigned span = teams.size * teams.member_step;
  unsigned step = teams.member_step;
#pragma unroll 1
  for (; step < span && step < kWarpSize; step *= 2) {
    total = combine(total, from_lane(total, threadIdx.x ^ step));
  }
  if (step < span) {
    __shared__ Words<Total> totals[kThreads];
    totals[threadIdx.x] = Words<Total>::of(total);
    __syncthreads();
    if (teams.member() == 0) {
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

// line(output) gives the `read` of one output's terms.
template <int Width, int Depth, class Index, class Out, class Total, class Line, class Combine,
          class Finish>
__device__ void reduce(const Job& job, Out* out, Total* partials, const Total& neutral, Line line,
                       Combine combine, Finish finish) {
  const Teams& teams = job.teams;
  const long long output = teams.line();
  const bool has_output = output < job.outputs;
  const bool leads_team = has_output && teams.member() == 0;
  partials += output * job.splits;

  Total total = neutral;
  if (job.stages & kTerms) {
    const Share<Index> share{has_output ? static_cast<Index>(job.length) : 0, blockIdx.y,
                             gridDim.y};
    total = accumulate<Width, Depth>(teams, share, neutral, line(output), combine);
    total = combine_team(teams, total, combine);
    if (job.splits > 1) {
      if (leads_team) partials[blockIdx.y] = total;
      if (!(job.stages & kPartials) || !is_last_block()) return;
    }
  }
  if (job.stages & kPartials) {
    const Share<int> share{has_output ? static_cast<int>(job.splits) : 0, 0, 1};
    const auto partial = [&](RunOf<1>, int split) { return Terms<Total, 1>{{partials[split]}}; };
    total = combine_team(teams, accumulate<1, 4>(teams, share, neutral, partial, combine), combine);
  }
  if (leads_team) out[output] = convert<Out>(finish(total));
}

// For many lines that are too short to keep a thread's loads in flight. Each thread takes `Lines`
// lines of `Runs` runs.
template <int Width, int Runs, int Lines, class Out, class Total, class Line, class Combine,
          class Finish>
__device__ void reduce_short_lines(const Job& job, Out* out, Total*, const Total& neutral,
                                   Line line, Combine combine, Finish finish) {
  const long long first = static_cast<long long>(blockIdx.x) * (kThreads * Lines) + threadIdx.x;
  const auto lines = evaluate(RunOf<Lines>{}, 0, [&](int n) {
    const auto read = line(min(first + n * kThreads, job.outputs - 1));
    return evaluate(RunOf<Runs>{}, 0, [&](int run) { return read(RunOf<Width>{}, run * Width); });
  });
#pragma unroll
  for (int n = 0; n < Lines; ++n) {
    const auto term = [&](int k) -> Total { return lines(n)(k / Width)(k % Width); };
    const Total total = combine(neutral, combine_tree<Runs * Width>(0, term, combine));
    const long long output = first + n * kThreads;
    if (output < job.outputs) out[output] = convert<Out>(finish(total));
  }
}

template <int Width, class T>
__device__ T* assume_aligned(T* pointer) {
  return static_cast<T*>(__builtin_assume_aligned(pointer, Width == 1 ? 1 : Width * sizeof(T)));
}

}  // namespace cudrive
