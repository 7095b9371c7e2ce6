// For operations that take batch after batch into an object of the kernel's, such as a table.
#ifndef KEYSEAT_HOSTS_CASES_HARNESS_BATCHES_H_
#define KEYSEAT_HOSTS_CASES_HARNESS_BATCHES_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "hosts/cases/harness/operation.h"
#include "hosts/samples/overwrite.h"

namespace keyseat::cases {

using samples::Overwrite;

using KernelObject = std::unique_ptr<void, void (*)(void*)>;

// Counted after selection.
struct RowRange {
  uint32_t first;
  uint32_t n;
};

// One of `n_parts` ranges of about equal length.
RowRange PartOf(uint32_t n_rows, uint64_t part, uint64_t n_parts);

// Some rows of a batch, whose buffers it borrows.
class BatchSlice {
 public:
  BatchSlice(const kst_batch& whole, RowRange range);
  BatchSlice(BatchSlice&&) = default;

  const kst_batch* get() const { return &batch_; }

 private:
  std::vector<kst_column> columns_;
  kst_batch batch_;
};

// For a benchmark: an input on the run's device, in the batches that an engine would pass.
std::vector<BatchSlice> EngineBatches(const Run& run, const kst_batch& whole);

// For a call that has no effect if it fails: it is made again after a refused allocation.
void WithRetry(const Step& step);

}  // namespace keyseat::cases

#endif  // KEYSEAT_HOSTS_CASES_HARNESS_BATCHES_H_
