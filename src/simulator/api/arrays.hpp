// CUDA arrays. They are stored densely, in device memory whose address the user never sees.
#pragma once

#include "simulator/api/contexts.hpp"
#include "simulator/texture/sampler.hpp"

namespace cudrive::sim::driver {

struct Array : Resource {
  static constexpr const char* kKind = "array";
  ~Array() override { context->memory.release(layout.address); }

  TexelLayout layout;
  unsigned flags = 0;
};

// One texel of that format. Refuses a format or a number of channels that does not exist.
TexelLayout texel_layout(CUarray_format format, unsigned channels);

}  // namespace cudrive::sim::driver
