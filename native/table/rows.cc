// Bindings of the kernels over table rows. See src/native/table/rows.ts.
#include <cstring>

#include "../runtime/pages.h"

namespace recloom {
namespace {

constexpr int32_t kFirstSlot = 2;

// The rows that a call names by their places.
struct Selection {
  const Pages& pages;
  Span<int32_t> places;
  Rows rows;
  size_t slots;

  Selection(const Args& args, const Args& store)
      : pages(Pages::from(store)), places(args.ints("places")), slots(store.integer("slots", 0, 2)) {
    const int width = store.integer("width", 1, 1 << 20);
    const bool bf16 = store.flag("bf16");
    const int weightWords = bf16 ? (width + 1) / 2 : width;
    rows = {pages.starts(),
            store.integer("pageShift", 0, 30),
            static_cast<int>(weightWords + slots * width),
            width,
            weightWords,
            bf16};
  }
  explicit Selection(const Args& args) : Selection(args, args.nested("store")) {}

  template <class Body>
  double forEachPiece(Backend& backend, Body body) const {
    backend.pool.split(places.size, std::max(16, 16384 / rows.recordWords), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; i++) {
        const size_t within = places[i] & ((1 << rows.pageShift) - 1);
        require(
            places[i] < kFirstSlot || (within + 1) * rows.recordWords <= pages.page(places[i] >> rows.pageShift).size,
            "places");
      }
      body(begin, end);
    });
    return 0;
  }
};

struct SeededKeys {
  Span<int32_t> keys, seeds;
  SeededKeys(const Args& args, size_t count) : keys(args.ints("keys", 3 * count)), seeds(args.ints("seeds")) {}
  void check(size_t begin, size_t end) const {
    for (; begin < end; begin++) require(static_cast<size_t>(keys[3 * begin + 2]) < seeds.size, "seeds");
  }
};

double initRows(Backend& backend, const Args& args) {
  const Selection chosen(args);
  const SeededKeys named(args, chosen.places.size);
  const auto slotStarts = args.floats("slotStarts", chosen.slots * chosen.rows.width);
  const float deviation = args.number("deviation");
  return chosen.forEachPiece(backend, [&](size_t begin, size_t end) {
    named.check(begin, end);
    backend.simd.initRows(chosen.rows, chosen.places.data, named.keys.data, named.seeds.data, slotStarts.data,
                          deviation, begin, end);
  });
}

double gatherRows(Backend& backend, const Args& args) {
  const Selection chosen(args);
  const auto values = args.floats("values", chosen.places.size * chosen.rows.width);
  return chosen.forEachPiece(backend, [&](size_t begin, size_t end) {
    backend.simd.gatherRows(chosen.rows, chosen.places.data, values.data, begin, end);
  });
}

double updateRows(Backend& backend, const Args& args) {
  const Selection chosen(args);
  const SeededKeys named(args, chosen.places.size);
  const int width = chosen.rows.width, from = args.integer("from", 0, width);
  const RowUpdate update{readRule(args),
                         from,
                         args.integer("to", from, width),
                         static_cast<uint32_t>(args.integer("step")),
                         chosen.places.data,
                         named.keys.data,
                         named.seeds.data,
                         args.floats("gradient", chosen.places.size * width).data};
  require(slotCount(update.rule) <= chosen.slots, "slots");
  return chosen.forEachPiece(backend, [&](size_t begin, size_t end) {
    if (chosen.rows.bf16) named.check(begin, end);
    backend.simd.updateRows(chosen.rows, update, threadScratch<float>(width), begin, end);
  });
}

template <bool IntoStore>
double copyRecords(Backend& backend, const Args& args) {
  const Selection chosen(args);
  const Rows& rows = chosen.rows;
  const size_t from = args.integer("from", 0, rows.recordWords),
               words = args.integer("to", from, rows.recordWords) - from;
  const size_t stride = args.integer("stride", words), count = chosen.places.size;
  const auto buffer = args.ints("buffer", count ? (count - 1) * stride + words : 0);
  const auto partOf = [&](int32_t place) {
    return rows.pages[place >> rows.pageShift] +
           static_cast<size_t>(place & ((1 << rows.pageShift) - 1)) * rows.recordWords + from;
  };
  return chosen.forEachPiece(backend, [&](size_t i, size_t end) {
    for (; i < end; i++) {
      if (i + 12 < end && chosen.places[i + 12] >= kFirstSlot) {
        for (size_t word = 0; word < words + 15; word += 16) __builtin_prefetch(partOf(chosen.places[i + 12]) + word);
      }
      if (chosen.places[i] < kFirstSlot) continue;
      int32_t *stored = partOf(chosen.places[i]), *outside = &buffer[i * stride];
      std::memmove(IntoStore ? stored : outside, IntoStore ? outside : stored, 4 * words);
    }
  });
}

}  // namespace

const std::vector<Kernel> rowKernels{{"initRows", initRows},
                                     {"gatherRows", gatherRows},
                                     {"updateRows", updateRows},
                                     {"readRecords", copyRecords<false>},
                                     {"writeRecords", copyRecords<true>}};

}  // namespace recloom
