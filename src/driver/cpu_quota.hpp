// The CPU time that Linux's control groups allow this process, as in `docker run --cpus`.
#pragma once

namespace cudrive::platform {

// In whole cores, and at least one. The largest value if there is no quota.
unsigned cores_in_quota();

}  // namespace cudrive::platform
