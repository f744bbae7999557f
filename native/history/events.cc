// Sorts the events that histories are made from. See src/native/history/events.ts.
#include <algorithm>
#include <cstring>

#include "../runtime/binding.h"

namespace recloom {
namespace {

// The user and the time decide nearly every comparison, so they are sorted in place of the whole events.
struct SortKey {
  int64_t user;
  int64_t time;
  const int32_t* event;
};

constexpr size_t kTimeWord = 2, kItemWord = 4;

int64_t integerAt(const int32_t* words) {
  int64_t value;
  std::memcpy(&value, words, sizeof(value));
  return value;
}

// events, sorted: [events, words]. Returns how many distinct events there are.
double sortEvents(Backend&, const Args& args) {
  const size_t words = args.integer("words", kItemWord + 2);
  const auto events = args.ints("events"), sorted = args.ints("sorted", events.size);
  require(words % 2 == 0 && events.size % words == 0, "words");
  const auto precedes = [words](const SortKey& a, const SortKey& b) {
    if (a.user != b.user) return a.user < b.user;
    if (a.time != b.time) return a.time < b.time;
    for (size_t word = kItemWord; word < words; word += 2) {
      const int64_t first = integerAt(a.event + word), second = integerAt(b.event + word);
      if (first != second) return first < second;
    }
    return false;
  };

  std::vector<SortKey> keys(events.size / words);
  for (size_t at = 0; at < keys.size(); at++) {
    const int32_t* event = &events[at * words];
    keys[at] = {integerAt(event), integerAt(event + kTimeWord), event};
  }
  std::sort(keys.begin(), keys.end(), precedes);
  size_t distinct = 0;
  for (size_t at = 0; at < keys.size(); at++) {
    if (at == 0 || precedes(keys[at - 1], keys[at]))
      std::memmove(&sorted[words * distinct++], keys[at].event, words * sizeof(int32_t));
  }
  return distinct;
}

}  // namespace

const std::vector<Kernel> historyKernels{{"sortEvents", sortEvents}};

}  // namespace recloom
