#include "hosts/cases/harness/batches.h"

#include <algorithm>

namespace keyseat::cases {

RowRange PartOf(uint32_t n_rows, uint64_t part, uint64_t n_parts) {
  const auto first = static_cast<uint32_t>(n_rows * part / n_parts);
  return {first, static_cast<uint32_t>(n_rows * (part + 1) / n_parts) - first};
}

BatchSlice::BatchSlice(const kst_batch& whole, RowRange range) {
  const bool is_selected = whole.selection != nullptr;
  for (const kst_column& column : Columns(whole)) {
    columns_.push_back(is_selected ? column : Slice(column, range.first, range.n));
  }
  batch_ = BatchOf(columns_, range.n, is_selected ? whole.selection + range.first : nullptr);
}

std::vector<BatchSlice> EngineBatches(const Run& run, const kst_batch& whole) {
  const kst_batch& placed = *run.OnDevice(&whole);
  const uint32_t most = run.BatchRows(whole.n_rows);
  std::vector<BatchSlice> batches;
  for (uint32_t first = 0; first < whole.n_rows; first += most) {
    batches.emplace_back(placed, RowRange{first, std::min(most, whole.n_rows - first)});
  }
  return batches;
}

void WithRetry(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.code() != KST_OUT_OF_MEMORY) throw;
    step();
  }
}

}  // namespace keyseat::cases
