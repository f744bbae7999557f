// The inner loops of the tools that prepare Criteo's days.
#include "binding.h"

namespace recloom {

const std::vector<Kernel> preparingKernels{};

}  // namespace recloom
