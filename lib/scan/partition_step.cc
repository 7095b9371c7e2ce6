// The step that keeps one partition of the rows.
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "keyseat/abi/order.h"
#include "lib/scan/step.h"

namespace keyseat::lib {
namespace {

class PartitionStep final : public ScanStep {
 public:
  PartitionStep(const Registry& registry, kst_device device, const TypePtr& input,
                std::span<const std::string> keys, ChosenPart chosen, Choice choice)
      : registry_(registry), chosen_(chosen), choice_(std::move(choice)) {
    // Each batch takes time for every partition.
    constexpr uint32_t kMostParts = 1 << 16;
    if (chosen.part >= chosen.n_parts || chosen.n_parts > kMostParts) {
      throw Invalid("a scan keeps one of 1 to ", kMostParts, " partitions, not number ",
                    chosen.part, " of ", chosen.n_parts);
    }
    for (const std::string& name : keys) keys_.push_back(Table{input, {}}.Find(name));
    kernel_ = registry.Bind({KST_OP_PARTITION, device, {SelectColumns(input, keys_)}, choice_});
    signature_ = input;
    operands_ = SortedPlaces(keys_);
  }

  std::string Explain() const override {
    return Cat("partition ", chosen_.part, " of ", chosen_.n_parts);
  }

  ColumnPlaces Prepare(const kst_context& context, const TypePtr& input,
                       const ColumnPlaces& wanted) override {
    picker_ = std::make_unique<RowPicker>(registry_, context.device, input, wanted, choice_);
    return Union(wanted, operands_);
  }

  std::unique_ptr<StepCursor> NewCursor(const kst_context& /*context*/) const override {
    return std::make_unique<Cursor>(*this);
  }

  std::optional<size_t> OriginOf(size_t column) const override { return column; }

 private:
  class Cursor final : public StepCursor {
   public:
    explicit Cursor(const PartitionStep& step) : step_(step) {}

    void Start(const kst_context& context, LazyBatch input) override {
      kept_ = step_.Keep(context, input);
    }
    std::optional<LazyBatch> Next(const kst_context& /*context*/) override {
      return std::exchange(kept_, std::nullopt);
    }

   private:
    const PartitionStep& step_;
    std::optional<LazyBatch> kept_;
  };

  std::optional<LazyBatch> Keep(const kst_context& context, const LazyBatch& input) const {
    const uint32_t n = input.n_rows;
    std::vector<kst_column> columns;
    columns.reserve(keys_.size());
    for (const size_t key : keys_) columns.push_back(input.columns[key].array.view);
    const kst_batch keys = BatchOf(columns, n);
    Buffer<uint32_t> parts(DataMemory(context), n);
    const auto rows = std::make_shared<Buffer<uint32_t>>(DataMemory(context), n);
    std::vector<uint64_t> starts(chosen_.n_parts + 1);
    kernel_->Call(&kst_partition_functions::assign, context, n, &keys, chosen_.n_parts,
                  chosen_.level, parts.data());
    kernel_->Call(&kst_partition_functions::group, context, 0, parts.data(), nullptr, n,
                  chosen_.n_parts, rows->data(), starts.data());
    const uint64_t first = starts[chosen_.part];
    const uint64_t n_kept = starts[chosen_.part + 1] - first;
    if (n_kept == 0) return std::nullopt;
    return picker_->Pick(context, input,
                         {{ColumnOfValues(rows->data() + first, n_kept), rows}, true});
  }

  const Registry& registry_;
  ChosenPart chosen_;
  Choice choice_;
  std::vector<size_t> keys_;
  KernelPtr kernel_;
  std::unique_ptr<RowPicker> picker_;
};

}  // namespace

std::unique_ptr<ScanStep> NewPartitionStep(const Registry& registry, kst_device device,
                                           const TypePtr& input, std::span<const std::string> keys,
                                           ChosenPart chosen, Choice choice) {
  return std::make_unique<PartitionStep>(registry, device, input, keys, chosen, std::move(choice));
}

}  // namespace keyseat::lib
