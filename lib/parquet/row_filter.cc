#include "lib/parquet/row_filter.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "lib/expr/evaluator.h"
#include "lib/ops/gather.h"
#include "lib/parquet/bounds.h"
#include "lib/parquet/codes.h"
#include "lib/parquet/page_headers.h"
#include "lib/parquet/widen.h"

namespace keyseat::lib::parquet {
namespace {

// Few enough that an entry which passes soon ends the test of a large dictionary.
constexpr uint32_t kEntriesAtATime = 4096;

// The rows of the pages that do not use the chunk's dictionary, up to the row `end` at least.
RowRanges RowsWithoutCodes(const kst_context& context, PageHeaders headers, uint32_t end) {
  RowRanges ranges;
  try {
    for (uint32_t row = 0; row < end;) {
      const PageHeader header = headers.Next(context).header;
      const RowRange rows = {row, row + header.n_values};
      if (OfDataPage(header.encoding) != Encoding::kRleDictionary) AddRange(ranges, rows);
      row = rows.end;
    }
  } catch (const Error& error) {
    throw headers.Locate(error, headers.page_number());
  }
  return ranges;
}

// A uint32 column: the places of the rows that `members` passes, or else the program.
Array SelectRows(const kst_context& context, MembershipTest* members, const ProgramPtr& program,
                 std::vector<ColumnArrays> operands, uint32_t n_rows) {
  std::vector<Batch> batches;
  AppendBatches(operands, n_rows, batches);
  const auto places = std::make_shared<Buffer<uint32_t>>(*context.allocator, n_rows);
  std::optional<Evaluator> evaluator;
  if (members == nullptr) evaluator.emplace(program, context);
  uint32_t n_kept = 0;
  uint32_t first = 0;
  for (const Batch& batch : batches) {
    uint32_t* kept = places->data() + n_kept;
    const kst_batch rows = BatchOf(batch.columns, batch.n_rows);
    const uint32_t n =
        evaluator ? evaluator->Select(context, rows, kept) : members->Select(context, rows, kept);
    for (uint32_t i = 0; first != 0 && i < n; ++i) kept[i] += first;
    n_kept += n;
    first += batch.n_rows;
  }
  return {ColumnOfValues(places->data(), n_kept), places};
}

}  // namespace

// The rows of some ranges that are left so far, and the columns that have been decoded for them.
class RowFilter::Narrowing {
 public:
  Narrowing(RowFilter& filter, const kst_context& context, const RowRanges& ranges)
      : filter_(filter), context_(context), range_{ranges.front().begin, ranges.back().end} {
    if (ranges.size() == 1) return;
    const auto offsets = std::make_shared<Buffer<uint32_t>>(*context.allocator, CountRows(ranges));
    uint32_t* next = offsets->data();
    for (const RowRange range : ranges) {
      std::iota(next, next + range.size(), range.begin - range_.begin);
      next += range.size();
    }
    offsets_ = {ColumnOfValues(offsets->data(), offsets->size()), offsets};
  }

  RowSelection rows() const {
    if (!offsets_) return RowSelection(range_);
    return {range_.begin, static_cast<const uint32_t*>(offsets_->view.values),
            static_cast<uint32_t>(offsets_->view.length)};
  }

  // A column is decoded for the rows that are left when it is first needed, and is copied only when
  // it is needed again.
  const ColumnArrays& ColumnAt(size_t column) {
    const auto [place, is_new] = decoded_.try_emplace(column);
    Decoded& decoded = place->second;
    if (is_new) decoded.arrays = filter_.columns_.at(column).Read(context_, rows());
    if (decoded.left) {
      decoded.arrays = Take(filter_.plan_.columns[column].type, decoded.arrays, *decoded.left);
      decoded.left.reset();
    }
    return decoded.arrays;
  }

  std::vector<ColumnArrays> Operands(const Test& test) {
    std::vector<ColumnArrays> operands;
    operands.reserve(test.conjunct->columns.size());
    for (const size_t column : test.conjunct->columns) {
      operands.push_back(test.codes == nullptr ? ColumnAt(column)
                                               : test.codes->Read(context_, rows()));
    }
    return operands;
  }

  // `places` are among the rows that are left, and there is at least one.
  void Keep(const Array& places) {
    if (places.view.length == rows().size()) return;
    Narrow(offsets_, places);
    for (auto& [column, decoded] : decoded_) Narrow(decoded.left, places);
  }

  // Once no conjunct is left to read it.
  void Forget(size_t column) { decoded_.erase(column); }

  KeptRows Finish() {
    KeptRows kept = {rows(), offsets_ ? offsets_->owner : nullptr};
    for (auto& [column, decoded] : decoded_) kept.columns[column] = ColumnAt(column);
    return kept;
  }

 private:
  struct Decoded {
    ColumnArrays arrays;
    std::optional<Array> left;  // the places in `arrays` of the rows that are left, unless all are
  };

  ColumnArrays Take(const TypePtr& type, const ColumnArrays& arrays, const Array& places) const {
    return TakeRows(context_, *filter_.plan_.kernels, type, arrays, places.view);
  }

  void Narrow(std::optional<Array>& earlier, const Array& places) const {
    earlier = earlier ? Take(SimpleType(KST_TYPE_UINT, 4, ""), {*earlier}, places)[0] : places;
  }

  RowFilter& filter_;
  const kst_context& context_;
  RowRange range_;
  std::optional<Array> offsets_;  // within the range, unless all of its rows are left
  std::map<size_t, Decoded> decoded_;
};

RowFilter::RowFilter(const ReadPlan& plan, const Candidates& candidates)
    : plan_(plan), row_group_(candidates.row_group) {
  for (size_t i = 0; i < candidates.holds.size(); ++i) {
    if (!candidates.holds[i])
      ChooseOperands(tests_.emplace_back(Test{&plan.condition->conjuncts[i]}));
  }
}

// Null unless it names one flat column, whose dictionary page holds values as they are returned.
const Leaf* RowFilter::TestedLeaf(const Conjunct& conjunct) const {
  if (conjunct.columns.size() != 1) return nullptr;
  const Leaf* leaf = OnlyLeaf(plan_, plan_.columns[conjunct.columns[0]]);
  return leaf != nullptr && leaf->widened_type == nullptr && leaf->calendar == Calendar::kGregorian
             ? leaf
             : nullptr;
}

void RowFilter::ChooseOperands(Test& test) {
  const Conjunct& conjunct = *test.conjunct;
  for (const size_t column : conjunct.columns) {
    const Branch& root = plan_.columns[column].root;
    for (const Leaf& leaf : std::span(plan_.leaves).subspan(root.first_leaf, root.n_leaves)) {
      test.stored_bytes += plan_.file->ChunkOf(row_group_, leaf.number).size;
    }
  }
  const Leaf* leaf = TestedLeaf(conjunct);
  // One that can fail may have to run twice on the same rows.
  if (leaf == nullptr || conjunct.dictionary_type == nullptr || conjunct.can_fail ||
      leaf->node->physical != Physical::kByteArray ||
      !IsMostlyCodes(plan_.file->ChunkOf(row_group_, leaf->number))) {
    for (const size_t column : conjunct.columns) {
      columns_.try_emplace(column, plan_, plan_.columns[column], row_group_);
    }
    return;
  }
  test.codes_leaf = std::make_unique<Leaf>(*leaf);
  DecodeAs(conjunct.dictionary_type, *test.codes_leaf);
  test.codes = std::make_unique<SelectedColumn>(plan_, plan_.columns[conjunct.columns[0]],
                                                row_group_, std::span(test.codes_leaf.get(), 1));
}

bool RowFilter::RulesOutDictionary(const kst_context& context, const Test& test) {
  const Conjunct& conjunct = *test.conjunct;
  const Leaf* leaf = test.codes == nullptr ? TestedLeaf(conjunct) : test.codes_leaf.get();
  // An entry that fails may belong to no row that is left.
  if (leaf == nullptr || conjunct.can_fail || conjunct.members != nullptr) return false;
  const bool has_codes = leaf->type->id == KST_TYPE_DICTIONARY;
  if (has_codes && conjunct.on_dictionary == nullptr) return false;
  SelectedColumn& column = test.codes == nullptr ? columns_.at(conjunct.columns[0]) : *test.codes;
  const Array* entries = column.Dictionary(context);
  if (entries == nullptr) return false;

  const auto& program = has_codes ? conjunct.on_dictionary : conjunct.program;
  const kst_type& type = has_codes ? *conjunct.dictionary_type : *conjunct.signature->children[0];
  Evaluator evaluator(program, context);
  Buffer<uint32_t> kept(*context.allocator, kEntriesAtATime);
  const auto has_match = [&](const kst_column& values) {
    const kst_batch batch = BatchOf({&values, 1}, static_cast<uint32_t>(values.length));
    return evaluator.Select(context, batch, kept.data()) != 0;
  };
  if (leaf->max_levels.definition != 0 &&
      has_match(Repeat(context, Storage(type), std::nullopt, 1).view)) {
    return false;
  }
  const int64_t n_entries = entries->view.length;
  Buffer<uint32_t> codes(*context.allocator,
                         has_codes ? std::min<int64_t>(n_entries, kEntriesAtATime) : 0);
  std::iota(codes.begin(), codes.end(), 0);
  for (int64_t first = 0; first < n_entries; first += kEntriesAtATime) {
    const kst_column some =
        Slice(entries->view, first, std::min<int64_t>(n_entries - first, kEntriesAtATime));
    kst_column encoded = ColumnOfValues(codes.data(), some.length);
    encoded.children = &some;
    encoded.n_children = 1;
    if (has_match(has_codes ? encoded : some)) return false;
  }
  return true;
}

void RowFilter::PruneByDictionaries(const kst_context& context, RowRanges& rows) {
  const uint32_t n_before = CountRows(rows);
  for (const Test* test : Order()) {
    if (rows.empty() || !RulesOutDictionary(context, *test)) continue;
    const Leaf& leaf = *TestedLeaf(*test->conjunct);
    rows = Intersect(rows,
                     RowsWithoutCodes(context, {*plan_.file, leaf, row_group_}, rows.back().end));
  }
  if (CountRows(rows) != n_before) RecordSkip(context, "dictionary", n_before - CountRows(rows));
}

// The cheapest for each row that it drops comes first, and among those yet to be tried, the
// smallest. Conjuncts that can fail keep their order among themselves, since one may guard another.
std::vector<const RowFilter::Test*> RowFilter::Order() const {
  std::vector<std::tuple<double, uint64_t, const Test*>> ranked;
  ranked.reserve(tests_.size());
  for (const Test& test : tests_) {
    ranked.emplace_back(test.conjunct->cost->NanosecondsPerDroppedRow(), test.stored_bytes, &test);
  }
  std::ranges::sort(ranked);
  std::vector<const Test*> order;
  const auto can_fail = [](const Test& test) { return test.conjunct->can_fail; };
  auto failing = tests_.begin();
  for (const auto& [cost, bytes, test] : ranked) {
    if (can_fail(*test)) failing = std::find_if(failing, tests_.end(), can_fail);
    order.push_back(can_fail(*test) ? &*failing++ : test);
  }
  return order;
}

bool RowFilter::IsReturnedAsTested(size_t column) const {
  return column < plan_.signature->n_children &&
         !GivesCheapCodes(plan_, plan_.columns[column], row_group_);
}

// An ordered dictionary is ranked for each call, which small batches would not repay.
uint32_t RowFilter::span_rows() const {
  const bool ranks = std::ranges::any_of(
      tests_, [](const Test& test) { return HasOrderedDictionary(*test.conjunct->signature); });
  return std::max(plan_.batch_rows, ranks ? kDefaultBatchRows : 0);
}

KeptRows RowFilter::Apply(const kst_context& context, const RowRanges& ranges) {
  using Clock = std::chrono::steady_clock;
  Narrowing narrowing(*this, context, ranges);
  std::vector<const Test*> order = Order();
  std::erase_if(order, [&](const Test* test) {
    return test->conjunct->members != nullptr && test->conjunct->members->Skips(CountRows(ranges));
  });
  const auto is_safe = [](const Test* test) { return !test->conjunct->can_fail; };
  std::map<size_t, size_t> n_readers;  // of each column, that are yet to run
  for (const Test* test : order) {
    for (const size_t column : test->conjunct->columns) ++n_readers[column];
  }
  for (auto next = order.begin(); next != order.end();) {
    const Conjunct& conjunct = *(*next)->conjunct;
    const Clock::time_point start = Clock::now();
    const uint32_t n_rows = narrowing.rows().size();
    std::vector<ColumnArrays> operands = narrowing.Operands(**next);
    Array places;
    try {
      places = SelectRows(context, conjunct.members.get(), (*next)->program(), std::move(operands),
                          n_rows);
    } catch (const Error& error) {
      if (error.code() != KST_INVALID) throw;
      // Only a row that passes all other conjuncts may fail, so that the order never shows.
      if (!conjunct.can_fail || std::none_of(next, order.end(), is_safe)) {
        throw Prefixed(error, plan_.file->source.name(), ": row group ", row_group_);
      }
      conjunct.cost->Postpone();
      std::stable_partition(next, order.end(), is_safe);
      continue;
    }
    conjunct.cost->Add(std::chrono::nanoseconds(Clock::now() - start).count(),
                       n_rows - places.view.length);
    if (places.view.length == 0) return {};
    for (const size_t column : conjunct.columns) {
      if (--n_readers[column] == 0 && !IsReturnedAsTested(column)) narrowing.Forget(column);
    }
    narrowing.Keep(places);
    ++next;
  }
  return narrowing.Finish();
}

}  // namespace keyseat::lib::parquet
