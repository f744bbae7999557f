// In a first layer, rows with the same id in a field have the same values in its columns. For a field with few
// distinct ids in the tile, the forward pass multiplies each id's embedding once, and rows add up the products. The
// backward pass sums the rows' gradients by id, and multiplies those sums. This changes the order of a sum's terms, so
// only training does it.
#pragma once

#include "active-columns.h"
#include "matmul.h"

namespace recloom {
namespace {

namespace cost {
// Measured over both passes: a group's products over those of a row, and the columns that a row could multiply in the
// time that it takes to add its group's.
constexpr double kGroup = 2.25, kAddedRow = kLanes / 6.0;
// Grouping does not pay for a field with fewer vector multiply-adds in a row's product, or in a shorter tile.
constexpr int kMinGroupedTerms = 192, kMinGroupedRows = 96;
}  // namespace cost

// A row with several ids is a group of its own, and so is one whose id has the hash of another before it. The loops
// have no branches, which would be as hard to predict as the ids.
const RowGroups& groupRows(const TileIds tile, int lookup, int rows) {
  constexpr int kHashBits = 12;
  RowGroups& groups = tile.groups[lookup];
  if (groups.count > 0) return groups;
  const int32_t* offsets = tile.offsets + lookup * tile.batchRows;
  struct Bag {
    uint64_t id;
    uint32_t length, hash;
  } bags[RowGroups::kMaxRows];
  // Only entries that have been written are read.
  uint16_t firstRowByHash[1 << kHashBits];
  for (int row = rows - 1; row >= 0; row--) {
    const uint32_t at = offsets[row], length = offsets[row + 1] - at;
    const uint64_t isSingle = -static_cast<uint64_t>((length == 1) & (at < tile.idCount));
    uint64_t id;
    __builtin_memcpy(&id, tile.ids + 2 * (at & isSingle), sizeof id);
    id = (id & isSingle) | (row & ~isSingle & -static_cast<uint64_t>(length > 0));
    const uint32_t hash = (id + length) * 0x9e3779b97f4a7c15 >> (64 - kHashBits);
    bags[row] = {id, length, hash};
    firstRowByHash[hash] = row;
  }
  int count = 0;
  uint16_t groupByLeader[RowGroups::kMaxRows];
  for (int row = 0; row < rows; row++) {
    const int first = firstRowByHash[bags[row].hash];
    const int isRepeat = (bags[first].id == bags[row].id) & (bags[first].length == bags[row].length);
    const int leader = row + ((first - row) & -isRepeat);
    groups.ofRow[row] = leader;
    groups.firstRows[count] = row;
    groupByLeader[row] = count;
    count += leader == row;
  }
  for (int row = 0; row < rows; row++) groups.ofRow[row] = groupByLeader[groups.ofRow[row]];
  groups.count = count;
  return groups;
}

class RepeatedIds {
 public:
  static size_t scratchWords(const Call& call) {
    if (call.ids.fieldCount == 0) return 0;
    const size_t rows = call.rows, depth = call.depth + ScratchArena::kMaxRowPadding;
    const size_t width = call.width + kStripColumns + ScratchArena::kMaxRowPadding;
    const size_t groups = call.ids.fieldCount * (sizeof(Groups) / kFloatBytes + 4 * kLine) + rows * depth;
    const size_t forward = rows * width + kMaxProducts * kStripColumns;
    const size_t backward = (rows + 2 * depth) * width + rows * depth;
    return groups + depth + ActiveColumns::scratchWords(call.depth) + (forward > backward ? forward : backward);
  }

  // Groups the rows of in [rows, depth], in the call's fields for which that pays.
  RepeatedIds(const Call& call, Matrix in, bool mayGroup, ScratchArena& arena)
      : otherColumns(call.depth, call.rows), call_(call) {
    if (!mayGroup || call.ids.fieldCount == 0 || call.ids.idCount == 0) return;
    if (call.rows < cost::kMinGroupedRows || call.rows > RowGroups::kMaxRows) return;
    fields_ = arena.take<Groups>(call.ids.fieldCount * sizeof(Groups) / kFloatBytes);
    float* isOther = arena.take(call.depth);
    for (int column = 0; column < call.depth; column++) isOther[column] = 1;
    for (int number = 0; number < call.ids.fieldCount; number++) {
      const IdField field = call.ids.fields[number];
      if (int64_t{field.dim} * call.width < cost::kMinGroupedTerms * kLanes) continue;
      const RowGroups& rows = groupRows(call.ids, field.lookup, call.rows);
      if (rows.count * cost::kGroup + call.rows * cost::kAddedRow / field.dim >= call.rows) continue;
      const Matrix embeddings{arena.take(rows.count * static_cast<size_t>(field.dim)), field.dim};
      const Groups& groups =
          fields_[count_++] = {field.column, field.dim, rows.count, rows.ofRow, rows.firstRows, embeddings};
      for (int group = 0; group < groups.count; group++)
        copyRow(rowOf(groups.embeddings, group), rowOf(in, groups.firstRows[group]) + field.column, field.dim);
      __builtin_memset(isOther + field.column, 0, sizeof(float) * field.dim);
    }
    otherColumns = ActiveColumns({isOther, 0}, call.depth, 1, arena);
    otherColumns.nonzeros = static_cast<double>(otherColumns.count) * call.rows;
  }

  // Whether enough of the columns repeat. If so, the caller multiplies only `otherColumns`.
  bool any() const { return !otherColumns.areAll(); }

  // The repeated columns of in [rows, depth] × weights [depth, width], in rows of whole vectors.
  Matrix multiplyBy(Matrix weights, ScratchArena& arena) const {
    const Matrix sums = arena.takeRows(call_.rows, roundUp(call_.width, kStripColumns));
    float* products = ScratchArena(arena).take(kMaxProducts * kStripColumns);
    for (int left = 0; left < call_.width; left += kStripColumns) {
      const int columns = minOf(kStripColumns, call_.width - left);
      for (int first = 0, end = 0; first < count_; first = end) {
        for (int used = 0; end < count_ && used + fields_[end].count <= kMaxProducts; used += fields_[end++].count) {
          const Groups& field = fields_[end];
          const Matrix own{products + used * kStripColumns, kStripColumns};
          const Strided b = strided(weights).from(field.column, left);
          multiply({strided(field.embeddings), b, field.count, field.dim, columns, plainOutput(own)}, call_.scratch);
        }
        addProducts({sums.data + left, sums.stride}, products, first, end);
      }
    }
    return sums;
  }

  // Adds the repeated columns' terms to the gradients of the weights, `sums`, and of the input, `out`. The first row
  // with an id gets the gradient of all. `gradient` has only the columns `outputs`.
  void addGradients(Matrix out, Matrix sums, Matrix weights, Matrix gradient, const ActiveColumns& outputs,
                    const ScratchArena& free) const {
    const int width = outputs.padded();
    for (const Groups* field = fields_; field < fields_ + count_; field++) {
      ScratchArena arena = free;
      const int dim = field->dim, groups = field->count;
      const Matrix byId = sumByGroup(*field, gradient, width, arena);

      const Matrix ownSums{rowOf(sums, field->column), sums.stride}, terms = arena.takeRows(dim, width);
      multiply({strided(field->embeddings).transposed(), strided(byId), dim, groups, width, plainOutput(terms)},
               call_.scratch);
      for (int row = 0; row < dim; row++) outputs.scatter({ownSums, ownSums, {}, false}, row, rowOf(terms, row));

      const Matrix own = outputs.gather({rowOf(weights, field->column), weights.stride}, ActiveColumns(dim, 0), arena);
      const Matrix byIdOut = arena.takeRows(groups, dim);
      multiply({strided(byId), strided(own).transposed(), groups, outputs.count, dim, plainOutput(byIdOut)},
               call_.scratch);
      for (int group = 0; group < groups; group++) {
        float* to = rowOf(out, field->firstRows[group]) + field->column;
        forChunks(dim, [&](auto at) { storePlus(at, to, to, at.load(rowOf(byIdOut, group))); });
      }
    }
  }

  ActiveColumns otherColumns;

 private:
  // Rows add the products a strip at a time, in registers. So many products of a strip stay in the second-level cache.
  static constexpr int kStripVectors = kLanes == 16 ? 4 : 8, kStripColumns = kStripVectors * kLanes;
  static constexpr int kMaxProducts = RowGroups::kMaxRows;

  // One field's rows, grouped by id.
  struct Groups {
    int column, dim, count;
    const uint16_t* ofRow;      // [rows]
    const uint16_t* firstRows;  // [count]
    Matrix embeddings;          // [count, dim]
  };

  // sums [rows, kStripColumns] += each row's products in the fields [first, end). The first field starts the sums.
  void addProducts(Matrix sums, const float* products, int first, int end) const {
    for (int row = 0; row < call_.rows; row++) {
      float* to = rowOf(sums, row);
      Vec total[kStripVectors];
      EACH(v, kStripVectors) total[v] = first > 0 ? kWhole.load(to + v * kLanes) : Vec{};
      const float* own = products;
      for (const Groups* field = fields_ + first; field < fields_ + end; own += field++->count * kStripColumns) {
        const float* product = own + field->ofRow[row] * kStripColumns;
        EACH(v, kStripVectors) total[v] += kWhole.load(product + v * kLanes);
      }
      EACH(v, kStripVectors) kWhole.store(to + v * kLanes, total[v]);
    }
  }

  // values [rows, width] -> [groups, width]
  __attribute__((noinline)) Matrix sumByGroup(const Groups& groups, Matrix values, int width,
                                              ScratchArena& arena) const {
    const Matrix sums = arena.takeRows(groups.count, width);
    __builtin_memset(sums.data, 0, sizeof(float) * groups.count * sums.stride);
    const uint16_t* ofRow = groups.ofRow;
    for (int row = 0, rows = call_.rows; row < rows; row++) {
      float* to = sums.data + ofRow[row] * sums.stride;
      const float* from = values.data + row * values.stride;
      int left = 0;
      for (; left + kStripColumns <= width; left += kStripColumns) {
        Vec total[kStripVectors];
        EACH(v, kStripVectors) total[v] = kWhole.load(to + left + v * kLanes) + kWhole.load(from + left + v * kLanes);
        EACH(v, kStripVectors) kWhole.store(to + left + v * kLanes, total[v]);
      }
      forChunks(width - left, [&](auto at) { at.store(to + left, at.load(to + left) + at.load(from + left)); });
    }
    return sums;
  }

  const Call& call_;
  Groups* fields_ = nullptr;
  int count_ = 0;
};

}  // namespace
}  // namespace recloom
