// count(distinct x): a group table of the pairs of a group and a value, whose rows are counted. A
// partial state is the list of a group's values.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "lib/group/aggregator.h"
#include "lib/group/group_table.h"
#include "lib/ops/columns.h"
#include "lib/ops/drivers.h"
#include "lib/ops/gather.h"
#include "lib/ops/ordered/merge.h"

namespace keyseat::lib {
namespace {

class DistinctCount final : public BoundAggregate {
 public:
  explicit DistinctCount(const AggregateRequest& request)
      : registry_(request.registry),
        helper_(request.choice.ForHelper()),
        value_(Renamed(WithoutOrder(AsNullable(ChildOf(request.arguments, 0))), "item")),
        copier_(registry_, request.device, MakeSignature({value_}), helper_),
        pairs_(registry_, request.device,
               MakeSignature({SimpleType(KST_TYPE_UINT, 4, "group"), value_}), {0, 1},
               request.choice.ForKeys(), InputLifetime::kOneBatch),
        count_(BindAggregate({registry_, request.device, "count", copier_.signature(), helper_})) {
    result_ = count_->type(Form::kValues);
    partial_ = MakeType(PlainType(KST_TYPE_LIST), {value_});
  }

  std::unique_ptr<Aggregator> NewAggregator(const kst_context& /*context*/) const override {
    return std::make_unique<States>(*this);
  }

 private:
  class States final : public Aggregator {
   public:
    explicit States(const DistinctCount& bound) : bound_(bound), pairs_(bound.pairs_) {}

    void Add(const kst_context& context, Form form, const kst_batch& batch,
             const kst_grouped_rows& rows) override {
      counts_ = nullptr;
      lists_.reset();
      n_groups_ = std::max(n_groups_, rows.n_groups);
      if (form == Form::kValues) return AddValues(context, batch, rows.groups);
      AddLists(context, batch, rows.groups);
    }

    std::vector<Array> Output(const kst_context& context, const kst_context& own, Form form,
                              uint32_t first, uint32_t n) override {
      n_groups_ = std::max(n_groups_, first + n);
      if (form == Form::kValues) {
        if (counts_ == nullptr) counts_ = CountPairs(own);
        return counts_->Output(context, own, form, first, n);
      }
      if (!lists_ || lists_->view.length != n_groups_) lists_ = ListValues(own);
      return {lists_->Rows(first, n)};
    }

   private:
    void AddValues(const kst_context& context, const kst_batch& batch, const uint32_t* groups) {
      // A selection would apply to the groups too.
      const std::vector<Batch> parts =
          batch.selection == nullptr
              ? std::vector{Borrowed(batch)}
              : bound_.copier_.Copy(context, Borrowed(batch), batch.selection, batch.n_rows);
      const Array zeros = groups == nullptr ? ZeroNumbers(context, batch.n_rows) : Array();
      if (groups == nullptr) groups = static_cast<const uint32_t*>(zeros.view.values);
      Buffer<uint32_t> unused(DataMemory(context), batch.n_rows);
      for (const Batch& values : parts) {
        Batch pairs = Batch::Of({ColumnOfValues(groups, values.n_rows), nullptr});
        pairs.Add(values.column(0));
        pairs_.Assign(context, pairs, nullptr, values.n_rows, unused.data());
        groups += values.n_rows;
      }
    }

    // Only row numbers pass through the host.
    void AddLists(const kst_context& context, const kst_batch& batch, const uint32_t* groups) {
      const kst_column& lists = batch.columns[0];
      const uint32_t n_lists = IsConstant(lists) ? 1 : Borrowed(batch).n_rows;
      const auto download = [&](const uint32_t* numbers) {
        return DownloadNumbers(context, numbers, numbers == nullptr ? 0 : batch.n_rows);
      };
      const Buffer<uint32_t> selection = download(batch.selection);
      const Buffer<uint32_t> of_list = download(groups);
      const Buffer<uint32_t> offsets = DownloadNumbers(
          context, static_cast<const uint32_t*>(lists.values) + lists.offset, n_lists + size_t{1});
      Buffer<uint32_t> items(*context.allocator);
      Buffer<uint32_t> of_item(*context.allocator);
      const auto add_items = [&] {
        const Array rows = UploadNumbers(context, items);
        const Array numbers = UploadNumbers(context, of_item);
        const auto* chosen = static_cast<const uint32_t*>(rows.view.values);
        AddValues(context, BatchOf({lists.children, 1}, items.size(), chosen),
                  static_cast<const uint32_t*>(numbers.view.values));
        items.resize(0);
        of_item.resize(0);
      };
      for (uint32_t i = 0; i < batch.n_rows; ++i) {
        const uint32_t row = selection.empty() ? i : selection[i];
        const uint32_t list = IsConstant(lists) ? 0 : row;
        for (uint32_t item = offsets[list]; item < offsets[list + 1]; ++item) {
          items.push_back(item);
          of_item.push_back(of_list.empty() ? 0 : of_list[i]);
          if (items.size() == TaskRows(context, kTaskRows)) add_items();
        }
      }
      if (!items.empty()) add_items();
    }

    static const uint32_t* GroupsOf(const Batch& pairs) {
      return static_cast<const uint32_t*>(pairs.columns[0].values) + pairs.columns[0].offset;
    }

    std::unique_ptr<Aggregator> CountPairs(const kst_context& context) const {
      std::unique_ptr<Aggregator> counts = bound_.count_->NewAggregator(context);
      for (const Batch& pairs : pairs_.rows().batches) {
        ThrowIfCancelled(context);
        counts->Add(context, Form::kValues, BatchOf({&pairs.columns[1], 1}, pairs.n_rows),
                    {sizeof(kst_grouped_rows), n_groups_, GroupsOf(pairs)});
      }
      return counts;
    }

    // A counting sort of the pairs by their groups.
    Array ListValues(const kst_context& context) const {
      const auto too_many = [] {
        return Unsupported("the distinct values overflow the offsets or codes of a partial state");
      };
      if (pairs_.size() > INT32_MAX) throw too_many();
      Buffer<uint32_t> groups(*context.allocator, pairs_.size());
      for (const Morsel& morsel : SplitRows(pairs_.rows(), UINT32_MAX)) {
        DownloadBytes(context, groups.data() + morsel.first_row, GroupsOf(*morsel.batch),
                      uint64_t{morsel.n_rows} * sizeof(uint32_t));
      }
      Buffer<uint32_t> offsets(*context.allocator, n_groups_ + size_t{1});
      offsets.fill(0);
      for (const uint32_t group : groups) ++offsets[group];
      std::inclusive_scan(offsets.begin(), offsets.end(), offsets.begin());
      // With no pair, a null that no list holds stands in for an empty child.
      Buffer<uint32_t> order(*context.allocator, std::max(pairs_.size(), 1U));
      order[0] = kNoRank;
      for (uint32_t pair = pairs_.size(); pair-- > 0;) order[--offsets[groups[pair]]] = pair;

      const BoundGather gather =
          BoundGather::Of(bound_.registry_, pairs_.rows(), 1, bound_.helper_.With("detach", "1"));
      std::vector<Array> items =
          GatherArrays(context, *gather.kernel, gather.source, UploadNumbers(context, order).view);
      if (items.size() != 1) throw too_many();
      return WithChildren(UploadNumbers(context, offsets).Rows(0, n_groups_), std::move(items));
    }

    const DistinctCount& bound_;
    GroupTable pairs_;
    uint32_t n_groups_ = 0;
    // Kept until rows are added, since a host may ask for a few groups at a time.
    std::unique_ptr<Aggregator> counts_;
    std::optional<Array> lists_;
  };

  const Registry& registry_;
  Choice helper_;
  TypePtr value_;
  RowCopier copier_;
  BoundKeys pairs_;
  std::unique_ptr<BoundAggregate> count_;
};

}  // namespace

std::unique_ptr<BoundAggregate> BindDistinctCount(const AggregateRequest& request) {
  return std::make_unique<DistinctCount>(request);
}

}  // namespace keyseat::lib
