// Stands for <thrust/type_traits/is_trivially_relocatable.h> before CUDA 12.9. It is the one way by
// which thrust/complex.h reaches host code, and that header only specialises this template.
#pragma once

#include <thrust/detail/config.h>

THRUST_NAMESPACE_BEGIN
template <class>
struct proclaim_trivially_relocatable;
THRUST_NAMESPACE_END
