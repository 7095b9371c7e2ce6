// The first rows of a scan in a stable order, in memory that follows their number.
#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "keyseat/abi/sort.h"
#include "lib/group/row_copier.h"
#include "lib/ops/call.h"
#include "lib/ops/drivers.h"
#include "lib/scan/scan.h"

namespace keyseat::lib {
namespace {

// The rows that may yet be among the first. Batches arrive in any order, so each row has the place
// of its batch as a last column and key.
class Candidates {
 public:
  Candidates(const Registry& registry, kst_device device, const TypePtr& signature,
             std::vector<size_t> by, uint64_t k, const Choice& choice)
      : registry_(registry),
        by_(std::move(by)),
        k_(k),
        choice_(choice.With("k", std::to_string(k))),
        kernel_(registry.Bind({KST_OP_TOP_K, device, {SelectColumns(signature, by_)}, choice_})),
        copier_(registry, device, signature, choice) {
    by_.push_back(signature->n_children);
    for (auto& [key, flags] : choice_.options) {
      if (key == "descending" || key == "nulls_first") flags += '0';
    }
    std::vector<TypePtr> types = ChildrenOf(signature);
    types.push_back(SimpleType(KST_TYPE_UINT, sizeof(uint64_t), ""));
    rows_ = {MakeSignature(std::move(types)), {}, device};
  }

  // Many tasks may call it at once.
  void Add(const kst_context& context, uint64_t order, const Batch& batch) {
    std::vector<Batch> first = FirstOf(context, batch);
    for (Batch& part : first) part.Add(Repeated(context, order, part.n_rows));
    const std::scoped_lock lock(mutex_);
    for (Batch& part : first) {
      cost_ += part.n_rows + kRowsPerBatch;
      rows_.batches.push_back(std::move(part));
    }
    // An ordered dictionary's type may change when batches are merged, so that is done only once.
    if (cost_ / 2 <= std::max(k_, kLeastRows) || HasOrderedDictionary(*rows_.signature)) return;
    rows_ = Detach(registry_, context, Reduced(context), choice_.ForHelper());
    cost_ = rows_.n_rows();
  }

  Table Finish(const kst_context& context) const {
    Table first = Reduced(context).Select(AllColumns(*copier_.signature()));
    first.signature = MakeType(*copier_.signature(), ChildrenOf(first.signature));
    return first;
  }

 private:
  static constexpr uint64_t kLeastRows = 4096;   // that repay binding the kernels
  static constexpr uint64_t kRowsPerBatch = 64;  // that a batch costs as much as

  static Array Repeated(const kst_context& context, uint64_t value, uint32_t n) {
    Buffer<uint64_t> values(*context.allocator, n);
    values.fill(value);
    const auto memory = std::make_shared<Buffer<uint64_t>>(DataMemory(context), n);
    UploadBytes(context, memory->data(), values.data(), n * sizeof value);
    return {ColumnOfValues(memory->data(), n), memory};
  }

  std::vector<Batch> FirstOf(const kst_context& context, const Batch& batch) const {
    if (k_ == 0) return {};
    if (batch.n_rows <= k_) return copier_.Copy(context, batch, nullptr, batch.n_rows);
    const Table all = {copier_.signature(), {batch}, context.device};
    const Table keys = all.Select(std::span(by_).first(by_.size() - 1));
    const BatchList list(keys);
    Output rows(DataMemory(context), *kernel_->result_type->children[0]);
    CallOnBatches(*kernel_, context, {&list, 1}, {static_cast<kst_output*>(rows.get()), 1});
    return copier_.Copy(context, batch, static_cast<const uint32_t*>(rows->values.data),
                        rows->length);
  }

  Table Reduced(const kst_context& context) const {
    const Table keys = rows_.Select(by_);
    return CallOnTables(registry_, context, KST_OP_TOP_K, {&keys, 1}, rows_, choice_);
  }

  const Registry& registry_;
  std::vector<size_t> by_;
  uint64_t k_;
  Choice choice_;
  KernelPtr kernel_;  // for one batch
  RowCopier copier_;

  std::mutex mutex_;  // guards the rest
  Table rows_;
  uint64_t cost_ = 0;
};

}  // namespace

Table TopKOfScan(const Registry& registry, const kst_context& context, Scan& scan,
                 std::vector<size_t> by, uint64_t k, const Choice& choice) {
  Candidates candidates(registry, context.device, scan.signature(), std::move(by), k, choice);
  scan.DrainColumns(context, AllColumns(*scan.signature()),
                    [&](const kst_context& task, uint64_t order, const Batch& batch) {
                      candidates.Add(task, order, batch);
                    });
  return candidates.Finish(ForKernels(context));
}

}  // namespace keyseat::lib
