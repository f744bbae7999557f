#include "json.h"

namespace recloom {

double scanJson(Backend&, const Args& args) { return JsonScanner(args).scan(); }

}  // namespace recloom
