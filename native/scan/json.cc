#include "json.h"

namespace recloom {

double scanJson(Backend&, const Args& args) { return kernelResult(JsonScanner(args).scan()); }

}  // namespace recloom
