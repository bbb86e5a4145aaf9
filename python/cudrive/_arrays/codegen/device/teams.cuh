// A block's threads in teams, each of which works on one line of an array.

namespace cudrive {

struct Teams {
  unsigned size;  // A power of two.
  // From one member's threadIdx.x to the next. It is 1 when a line's elements are neighbours in
  // memory, and the number of teams in a block when those of neighbouring lines are.
  unsigned member_step;

  __device__ static unsigned divide(unsigned n, unsigned power_of_two) {
    return n >> __popc(power_of_two - 1);
  }

  __device__ unsigned member() const { return divide(threadIdx.x, member_step) & (size - 1); }

  __device__ long long line() const {
    const unsigned team =
        member_step == 1 ? divide(threadIdx.x, size) : threadIdx.x & (member_step - 1);
    return static_cast<long long>(blockIdx.x) * divide(kThreads, size) + team;
  }
};

}  // namespace cudrive
