// Stands for the headers of Thrust that NVRTC cannot read. Their functors are device code.
#pragma once

extern "C++" {
namespace thrust {
template <class _Argument, class _Result>
struct unary_function {
  typedef _Argument argument_type;
  typedef _Result result_type;
};
template <class _First, class _Second, class _Result>
struct binary_function {
  typedef _First first_argument_type;
  typedef _Second second_argument_type;
  typedef _Result result_type;
};
}  // namespace thrust
}
