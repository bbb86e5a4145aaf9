// The stream rule of the CUDA array interface, for one call that works on other libraries' arrays.
#pragma once

#include "core/streams/stream.hpp"

namespace cudrive::core {

// The call's stream waits for the stream that each array names. When this ends, those streams
// wait for the call's in turn, so that their owners neither read the arrays nor free them too soon.
class Producers {
 public:
  Producers() = default;
  ~Producers() {
    if (!followed_.empty()) hold_back();
  }
  Producers(const Producers&) = delete;
  Producers& operator=(const Producers&) = delete;

  // `consumer` is the same at each call.
  void follow(CUstream producer, const Stream* consumer);

 private:
  void hold_back();

  CUstream consumer_ = nullptr;
  std::vector<std::pair<CUstream, std::unique_ptr<Event>>> followed_;
};

}  // namespace cudrive::core
