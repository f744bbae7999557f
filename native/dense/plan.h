// A plan's calls: checking them, cutting the batch into tiles, and finding a call's operands for a tile.
// See src/native/dense/plan.ts.
#pragma once

#include <algorithm>
#include <cstring>

#include "../runtime/binding.h"
#include "plan-kernels.h"

namespace recloom {
namespace {

// A call as `encodeCalls` writes it.
struct EncodedCall : CallWords {
  OperandWords operands[kMaxOperands];

  bool has(Flag flag) const { return flags & static_cast<int>(flag); }

  // Whether the kernel sees whole sequences. If not, it takes each position as a row.
  bool seesSequences() const {
    const auto& rules = kOperandRules[opcode];
    return std::any_of(std::begin(rules), std::end(rules),
                       [](const OperandRule& rule) { return rule.extent == Extent::Positions; });
  }
};
constexpr size_t kWordsPerCall = sizeof(EncodedCall) / sizeof(int32_t);

// A number of examples, and the number of their positions in a call's sequence.
struct Amount {
  int64_t examples, positions;
};

// The rows that an operand has for some examples. Not for the operands that serve all examples.
int64_t rowsOf(Extent extent, const EncodedCall& call, Amount amount) {
  if (call.sequence < 0) return amount.examples;
  if (extent == Extent::LongerPositions) return amount.positions + amount.examples;
  const bool hasPositions = extent == Extent::Positions || extent == Extent::PositionTriples;
  return hasPositions || !call.seesSequences() ? amount.positions : amount.examples;
}

// What a call touches of an operand. kByExamples stands for as many rows as `rowsOf` gives.
struct Area {
  int64_t rows, columns;
};
constexpr int64_t kByExamples = -1;

Area areaOf(Extent extent, const EncodedCall& call) {
  const int64_t width = call.width, depth = call.depth;
  switch (extent) {
    case Extent::None:
      break;
    case Extent::One:
      return {kByExamples, 1};
    case Extent::Width:
    case Extent::Positions:
    case Extent::LongerPositions:
      return {kByExamples, width};
    case Extent::PositionTriples:
      return {kByExamples, 3 * width};
    case Extent::Depth:
      return {kByExamples, depth};
    case Extent::Vectors:
      return {kByExamples, depth * width};
    case Extent::Pairs:
      return {kByExamples, depth * (depth - 1) / 2};
    case Extent::Matrix:
      return {depth, width};
    case Extent::Weights:
      return call.has(Flag::Transposed) ? Area{width, depth} : Area{depth, width};
    case Extent::Row:
      return {1, width};
  }
  return {0, 0};
}

// The offsets of a batch's sequences, checked.
struct Sequences {
  int count = 0, tilePositions = 0;
  int longest = 0;  // of any example, in any sequence
  Span<int32_t> offsets{};

  Sequences(const Simd& simd, const Args& plan) {
    if (plan.get("sequences").IsUndefined()) return;
    const Args args = plan.nested("sequences");
    const int rows = plan.integer("rows");
    count = args.integer("count", 1);
    tilePositions = args.integer("tilePositions");
    offsets = args.ints("offsets", count * (rows + size_t{1}));
    for (int sequence = 0; sequence < count; sequence++) {
      const int32_t* at = offsetsOf(sequence);
      require(at[0] == 0 && simd.ascends(at, rows, INT_MAX - rows), "offsets");
      for (int row = 0; row < rows; row++) longest = std::max(longest, at[row + 1] - at[row]);
    }
    require(longest <= tilePositions, "tilePositions");
  }

  const int32_t* offsetsOf(int sequence) const { return offsets.data + sequence * (offsets.size / count); }

  // The positions of all sequences that lie before an example.
  int64_t positionsBefore(int64_t example) const {
    int64_t positions = 0;
    for (int sequence = 0; sequence < count; sequence++) positions += offsetsOf(sequence)[example];
    return positions;
  }

  // How many of the `most` examples from `first` on fit a tile. Any one example does.
  int64_t fitting(int64_t first, int64_t most) const {
    for (int sequence = 0; sequence < count; sequence++) {
      const int32_t* at = offsetsOf(sequence) + first;
      most = std::upper_bound(at, at + most + 1, int64_t{at[0]} + tilePositions) - at - 1;
    }
    return most;
  }
};

struct Plan {
  Span<float> arena;
  Span<EncodedCall> calls;
  int64_t rows, tileRows, lanes, workers, laneSize;
  Sequences sequences;

  // The examples [first, first + count).
  Amount amountOf(const EncodedCall& call, int64_t first, int64_t count) const {
    if (call.sequence < 0) return {count, 0};
    const int32_t* at = sequences.offsetsOf(call.sequence) + first;
    return {count, at[count] - at[0]};
  }

  // How far an operand lies from its offset, for a lane and a worker that start at its row `firstRow`.
  int64_t shiftOf(const OperandWords& operand, int64_t lane, int64_t worker, int64_t firstRow) const {
    const Scope scope = static_cast<Scope>(operand.scope);
    if (scope == Scope::Batch) return firstRow * operand.stride;
    if (scope == Scope::Lane) return lane * laneSize;
    return scope == Scope::Worker ? worker * laneSize : 0;
  }

  // Throws unless the call stays within the arena, on every lane and worker.
  void check(const EncodedCall& call) const {
    require(static_cast<size_t>(call.opcode) < std::size(kOperandRules) && call.width >= 0 && call.depth >= 0, "calls");
    require(call.sequence < sequences.count && call.sequence >= (call.seesSequences() ? 0 : -1), "sequence");
    for (int i = 0; i < kMaxOperands; i++) {
      const OperandWords& operand = call.operands[i];
      const OperandRule& rule = kOperandRules[call.opcode][i];
      const Scope scope = static_cast<Scope>(operand.scope);
      if (scope == Scope::Absent) {
        require(rule.optional, "operand");
        continue;
      }
      const Area area = areaOf(rule.extent, call);
      require(scope >= Scope::Shared && scope <= Scope::Worker && operand.offset >= 0 && operand.stride >= 0,
              "operand");
      require(scope != Scope::Batch || area.rows == kByExamples, "operand");
      const Amount amount = scope == Scope::Batch ? amountOf(call, 0, rows) : Amount{tileRows, sequences.tilePositions};
      const int64_t height = area.rows == kByExamples ? rowsOf(rule.extent, call, amount) : area.rows;
      const int64_t lastRowStart = operand.offset + shiftOf(operand, lanes - 1, workers - 1, 0) +
                                   std::max<int64_t>(height - 1, 0) * operand.stride;
      require(area.columns <= INT_MAX && lastRowStart + area.columns <= static_cast<int64_t>(arena.size), "arena");
    }
  }

  // The call on the tile of `tileHeight` examples from `firstRow` on.
  Call resolve(const EncodedCall& encoded, int64_t lane, int64_t worker, int64_t firstRow, int64_t tileHeight) const {
    Call call = withoutOperands(encoded, amountOf(encoded, firstRow, tileHeight));
    if (encoded.sequence >= 0) call.offsets = sequences.offsetsOf(encoded.sequence) + firstRow;
    const Amount before = amountOf(encoded, 0, firstRow);
    for (int i = 0; i < kMaxOperands; i++) {
      const OperandWords& operand = encoded.operands[i];
      if (static_cast<Scope>(operand.scope) == Scope::Absent) continue;
      const int64_t rowsBefore = rowsOf(kOperandRules[encoded.opcode][i].extent, encoded, before);
      call.matrices[i] = {arena.data + operand.offset + shiftOf(operand, lane, worker, rowsBefore), operand.stride};
    }
    return call;
  }

  // The call's sizes on the largest tile that there can be.
  Call tallest(const EncodedCall& encoded) const {
    const int64_t positions = std::min<int64_t>(sequences.tilePositions, amountOf(encoded, 0, rows).positions);
    return withoutOperands(encoded, {std::min(tileRows, rows), positions});
  }

  Call withoutOperands(const EncodedCall& encoded, Amount tile) const {
    const int height = rowsOf(Extent::Width, encoded, tile);
    Call call{encoded.opcode, encoded.width, encoded.depth, encoded.flags,     0, {}, height,
              false,          nullptr,       nullptr,       sequences.longest, {}};
    const int32_t scalarWords[] = {encoded.scalarLow, encoded.scalarHigh};
    std::memcpy(&call.scalar, scalarWords, sizeof call.scalar);
    return call;
  }
};

// The batch's ids, and the fields of each call's input, checked. The kernels check each offset as they read it.
class BatchIds {
 public:
  BatchIds(const Plan& plan, const Args& planArgs) : rows_(plan.rows) {
    if (planArgs.get("ids").IsUndefined()) return;
    const Args args = planArgs.nested("ids");
    ids_ = args.ints("ids");
    offsets_ = args.ints("offsets");
    fields_ = planArgs.structs<IdField>("fields");
    for (int64_t i = 0, call = 0, column = 0; i < static_cast<int64_t>(fields_.size); i++) {
      const IdField& field = fields_[i];
      require(field.call >= call && static_cast<size_t>(field.call) < plan.calls.size, "fields");
      require(plan.calls[field.call].sequence < 0 && field.column >= (field.call == call ? column : 0), "fields");
      call = field.call;
      column = int64_t{field.column} + field.dim;
      require(field.dim > 0 && column <= plan.calls[call].depth, "fields");
      require(field.lookup >= 0 && (field.lookup + size_t{1}) * rows_ < offsets_.size, "offsets");
      lookups_ = std::max(lookups_, field.lookup + size_t{1});
    }
  }

  // This thread's memory for the groups of its next tile.
  RowGroups* emptyGroups() const {
    RowGroups* groups = threadScratch<RowGroups>(lookups_);
    for (size_t lookup = 0; lookup < lookups_; lookup++) groups[lookup].count = 0;
    return groups;
  }

  TileIds ofTile(int call, int64_t firstRow, RowGroups* groups) const {
    const auto startOf = [&](int number) {
      const IdField* fields = fields_.data;
      return std::partition_point(fields, fields + fields_.size, [=](const IdField& one) { return one.call < number; });
    };
    const IdField* fields = startOf(call);
    const int count = startOf(call + 1) - fields;
    if (count == 0) return {};
    return {fields, count, offsets_.data + firstRow, rows_, ids_.data, static_cast<uint32_t>(ids_.size / 2), groups};
  }

 private:
  int64_t rows_;
  size_t lookups_ = 0;
  Span<int32_t> ids_{}, offsets_{};
  Span<IdField> fields_{};
};

// Hands each lane's tiles out in order, one at a time. With a lane more than there are workers, a worker that the
// system holds up delays only the tile that it has.
class Schedule {
 public:
  struct Lane {
    int64_t number, begin, next, end;
    int64_t tileHeight;  // of the tile from `next` on, while a worker has it; otherwise 0
  };

  explicit Schedule(const Plan& plan) : plan_(plan) {
    for (int64_t number = 0, begin = 0; number < plan.lanes; number++) {
      const int64_t end = endOf(number, begin);
      lanes_.push_back({number, begin, begin, end, 0});
      begin = end;
    }
  }

  // Ends the tile of `done`, and takes the next tile if there is one. Without a spare lane, each worker keeps to its
  // own, whose sums are in its cache, and no worker waits for a lock.
  Lane* take(int worker, Lane* done) {
    if (plan_.lanes == plan_.workers) return takeAmong(&lanes_[worker], 1, done);
    std::lock_guard lock(mutex_);
    return takeAmong(lanes_.data(), lanes_.size(), done);
  }

 private:
  // Of the free lanes, the one with the most rows left.
  Lane* takeAmong(Lane* lanes, size_t count, Lane* done) const {
    if (done) {
      done->next += done->tileHeight;
      done->tileHeight = 0;
    }
    Lane* best = nullptr;
    for (Lane* lane = lanes; lane < lanes + count; lane++) {
      if (lane->tileHeight == 0 && lane->end - lane->next > (best ? best->end - best->next : 0)) best = lane;
    }
    if (best) best->tileHeight = plan_.sequences.fitting(best->next, std::min(plan_.tileRows, best->end - best->next));
    return best;
  }

  // Lanes share the examples and their positions evenly. If there are enough examples, each lane has one at least.
  int64_t endOf(int64_t lane, int64_t begin) const {
    const int64_t rows = plan_.rows, lanes = plan_.lanes;
    if (plan_.sequences.count == 0 || rows < lanes) return rows * (lane + 1) / lanes;
    const auto workBefore = [&](int64_t example) { return example + plan_.sequences.positionsBefore(example); };
    const int64_t share = workBefore(rows) * (lane + 1) / lanes, latest = rows - (lanes - 1 - lane);
    int64_t end = begin + 1;
    // An example goes to the lane that has its middle.
    while (end < latest && workBefore(end) + workBefore(end + 1) < 2 * share) end++;
    return end;
  }

  const Plan& plan_;
  std::vector<Lane> lanes_;
  std::mutex mutex_;
};

}  // namespace
}  // namespace recloom
