// Finds work that is queued on the address of an array that has been dropped. The array cache keeps
// the memory, so a GPU never objects.
#include "simulator/checks/findings.hpp"
#include "simulator/checks/operation.hpp"
#include "simulator/host/message.hpp"

namespace cudrive::sim::checks {

void check_dropped(const Operation& operation) {
  for (const Touch& touch : operation.touches) {
    const Allocation* allocation = Allocations::all().find(touch.allocation);
    if (!allocation || !allocation->is_dropped) continue;
    report("dropped", touch.key, {},
           message("an array's address is used after the array was dropped: ",
                   describe_byte(touch.allocation, touch.bytes.ranges().front().start), "\n  ",
                   operation.describe(touch),
                   "\n  Another array may have that memory by now. Keep the array for as long as "
                   "its address is in use."));
  }
}

}  // namespace cudrive::sim::checks
