// Stands for the headers that only host code can use. Libraries declare their stream operators
// whether or not there are streams, so those names exist.
#pragma once

#include <cudrive/std_names.h>

extern "C++" {
namespace std {
template <class _Char>
struct char_traits;
template <class _Char, class _Traits>
class basic_ostream;
template <class _Char, class _Traits>
class basic_istream;
}  // namespace std
}
