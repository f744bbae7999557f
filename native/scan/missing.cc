// Counts the missing values of a batch's collated columns. The reference is src/native/scan/missing.ts.
#include <algorithm>
#include <cmath>

#include "../runtime/binding.h"

namespace recloom {
namespace {

struct MissingRule {
  int32_t isList, low, high;
};

}  // namespace

// numbers: [rows, numberCount]. rules: [id columns]. offsets: [id columns * rows + 1]. ids: [total, 2].
// Fills counts: [numberCount + id columns], from the first checkedRows rows.
double countMissing(Backend&, const Args& args) {
  const size_t rows = args.integer("rows"), checkedRows = args.integer("checkedRows", 0, rows);
  const size_t numberCount = args.integer("numberCount");
  const auto rules = args.structs<MissingRule>("rules");
  const float* const numbers = args.floats("numbers", rows * numberCount).data;
  const auto offsets = args.ints("offsets", rules.size * rows + 1), ids = args.ints("ids");
  int32_t* const counts = args.ints("counts", numberCount + rules.size).data;

  std::fill_n(counts, numberCount, 0);
  for (size_t row = 0; row < checkedRows; row++)
    for (size_t column = 0; column < numberCount; column++)
      counts[column] += std::isnan(numbers[row * numberCount + column]);
  for (size_t column = 0; column < rules.size; column++) {
    const auto [isList, low, high] = rules[column];
    const int32_t* const bags = &offsets[column * rows];
    int32_t missing = 0;
    if (isList) {
      for (size_t row = 0; row < checkedRows; row++) missing += bags[row] == bags[row + 1];
    } else {
      // Single ids follow one another.
      require(bags[0] >= 0 && 2 * (bags[0] + checkedRows) <= ids.size, "ids");
      const int32_t* const words = &ids[2 * size_t(bags[0])];
      for (size_t row = 0; row < checkedRows; row++) missing += (words[2 * row] == low) & (words[2 * row + 1] == high);
    }
    counts[numberCount + column] = missing;
  }
  return 0;
}

}  // namespace recloom
