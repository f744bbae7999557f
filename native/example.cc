// tf.Example records to row records.
#include "binding.h"

namespace recloom {

const std::vector<Kernel> exampleKernels{};

}  // namespace recloom
