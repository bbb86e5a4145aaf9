#include "core/streams/producers.hpp"

#include <algorithm>

#include "driver/gate.hpp"

namespace cudrive::core {
namespace {

bool is_in_order_anyway(CUstream producer, const Stream* consumer) {
  if (!is_legacy_default(producer)) return consumer && consumer->handle() == producer;
  return !consumer || consumer->id() == default_stream_id ||
         (consumer->own_timeline() && consumer->own_timeline()->kind() == Timeline::Kind::blocking);
}

}  // namespace

void Producers::follow(CUstream producer, const Stream* consumer) {
  if (is_in_order_anyway(producer, consumer)) return;
  const auto is_it = [producer](const auto& entry) { return entry.first == producer; };
  if (std::ranges::any_of(followed_, is_it)) return;
  // A graph cannot wait for work outside it, so each launch of the graph keeps the rule instead.
  if (consumer && consumer->is_capturing() && !is_capturing(producer)) return;
  consumer_ = handle_of(consumer);
  auto event = std::make_unique<Event>(CU_EVENT_DISABLE_TIMING);
  driver::call(cu::eventRecord, event->handle(), producer);
  driver::call(cu::streamWaitEvent, consumer_, event->handle(), 0);
  followed_.emplace_back(producer, std::move(event));
}

void Producers::hold_back() try {
  for (const auto& [producer, event] : followed_) {
    driver::clean_up(cu::eventRecord, event->handle(), consumer_);
    driver::clean_up(cu::streamWaitEvent, producer, event->handle(), 0);
  }
} catch (const Error&) {
  // The context was detached during the call, and its work went with it.
}

}  // namespace cudrive::core
