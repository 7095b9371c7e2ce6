// The entry points of group tables and aggregators.
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "keyseat/host/group.h"
#include "lib/api/entry.h"
#include "lib/api/table_call.h"
#include "lib/group/aggregator.h"
#include "lib/group/group_table.h"
#include "lib/ops/batch_check.h"
#include "lib/runtime/budget.h"
#include "lib/runtime/creation_context.h"
#include "lib/scan/lazy_batch.h"

namespace keyseat::lib {

// The memory of an object that a host holds, which is counted.
class CountedMemory {
 public:
  CountedMemory(const kst_registry& registry, const kst_context& context)
      : registry_(registry.shared),
        device_(context.device),
        host_(new kst_budget(*context.allocator, UINT64_MAX)),
        on_device_(OnCpu(context) ? nullptr
                                  : new kst_budget(DataMemory(context).allocator, UINT64_MAX)),
        created_(Counted(context)) {}

  const std::shared_ptr<const Registry>& registry() const { return registry_; }
  uint64_t bytes() const { return host_->used() + (on_device_ ? on_device_->used() : 0); }

  // A later call's context, checked. `what` names the object in messages.
  kst_context Resolve(const kst_context* given, const char* what) const {
    const kst_context context = ForKernels(registry_->Context(given));
    if (context.device != device_) {
      throw Invalid(what, " was created for ", DeviceName(device_),
                    ", but the context's device is ", DeviceName(context.device));
    }
    created_.CheckStream(context, what);
    return context;
  }
  kst_context Own(const kst_context& context) const { return created_.Apply(context); }

 private:
  struct Releaser {
    void operator()(kst_budget* budget) const { budget->Release(); }
  };

  kst_context Counted(kst_context context) const {
    context.allocator = host_->get();
    if (on_device_) context.device_allocator = on_device_->get();
    return context;
  }

  std::shared_ptr<const Registry> registry_;
  kst_device device_;
  std::unique_ptr<kst_budget, Releaser> host_;
  std::unique_ptr<kst_budget, Releaser> on_device_;
  CreationContext created_;
};

}  // namespace keyseat::lib

using namespace keyseat::lib;  // NOLINT(google-build-using-namespace)

struct kst_group_table {
  kst_group_table(const kst_registry& registry, const kst_context& context,
                  const TypePtr& signature, const Choice& choice)
      : memory(registry, context),
        keys(*registry.shared, context.device, signature, AllColumns(*signature), choice,
             InputLifetime::kOneBatch),
        table(keys) {}

  CountedMemory memory;
  BoundKeys keys;
  GroupTable table;
};

struct kst_aggregator {
  kst_aggregator(const kst_registry& registry, const kst_context& context,
                 const AggregateRequest& request)
      : memory(registry, context),
        bound(BindAggregate(request)),
        arguments(request.arguments),
        partials(MakeSignature({bound->type(Form::kPartial)})),
        states(bound->NewAggregator(memory.Own(context))) {}

  void Add(const kst_context* given, Form form, const kst_batch* batch, const uint32_t* groups,
           uint32_t n_groups) {
    const kst_context context = memory.Own(memory.Resolve(given, "the aggregator"));
    const kst_batch rows = form == Form::kValues ? CheckBatch(*arguments, batch, "arguments")
                                                 : CheckBatch(*partials, batch, "partials");
    if (rows.n_rows == 0) return;
    if (n_groups < most_groups) {
      throw Invalid("`n_groups` is ", n_groups, ", but must be at least ", most_groups);
    }
    most_groups = n_groups;
    states->Add(context, form, rows, {sizeof(kst_grouped_rows), n_groups, groups});
  }

  void Output(const kst_context* given, Form form, uint32_t first, uint32_t n,
              kst_table** result) const {
    const kst_context context = memory.Resolve(given, "the aggregator");
    if (n > UINT32_MAX - first) throw Invalid("group numbers must be below 2^32 - 1");
    DeliverTable(memory.registry(), context, result, [&] {
      Table table = {MakeSignature({bound->type(form)}), {}, context.device};
      if (n == 0) return table;
      for (Array& array : states->Output(context, memory.Own(context), form, first, n)) {
        table.batches.push_back(Batch::Of(std::move(array)));
      }
      return table;
    });
  }

  CountedMemory memory;
  std::unique_ptr<BoundAggregate> bound;
  TypePtr arguments;
  TypePtr partials;
  std::unique_ptr<Aggregator> states;
  uint32_t most_groups = 1;
};

kst_code kst_group_table_create(const kst_registry* registry, const kst_context* context,
                                const kst_type* keys, const kst_choice* choice,
                                kst_group_table** table, kst_error* error) {
  return Entry(error, {{registry, "registry"}, {keys, "keys"}, {table, "table"}}, [&] {
    *table = new kst_group_table(*registry, registry->shared->Context(context),
                                 CopySignature(keys, "`keys`"), Choice::From(choice));
  });
}

kst_code kst_group_table_assign(kst_group_table* table, const kst_context* context,
                                const kst_batch* keys, uint32_t* groups, kst_error* error) {
  return Entry(error, {{table, "table"}}, [&] {
    const kst_context own = table->memory.Own(table->memory.Resolve(context, "the group table"));
    const kst_batch rows = CheckBatch(*table->keys.copier.signature(), keys, "keys");
    if (rows.n_rows != 0) Require(groups, "groups");
    table->table.Assign(own, Borrowed(rows), rows.selection, rows.n_rows, groups);
  });
}

kst_code kst_group_table_keys(const kst_group_table* table, const kst_context* context,
                              kst_table** keys, kst_error* error) {
  return Entry(error, {{table, "table"}, {keys, "keys"}}, [&] {
    DeliverTable(table->memory.registry(), table->memory.Resolve(context, "the group table"), keys,
                 [&] { return table->table.rows(); });
  });
}

uint32_t kst_group_table_size(const kst_group_table* table) {
  return table == nullptr ? 0 : table->table.size();
}

uint64_t kst_group_table_bytes(const kst_group_table* table) {
  return table == nullptr ? 0 : table->memory.bytes();
}

const kst_kernel* kst_group_table_kernel(const kst_group_table* table) {
  return table == nullptr ? nullptr : table->keys.kernel.get();
}

void kst_group_table_free(kst_group_table* table) { delete table; }

kst_code kst_aggregator_create(const kst_registry* registry, const kst_context* context,
                               const char* function, const kst_type* arguments,
                               const kst_choice* choice, kst_aggregator** aggregator,
                               kst_error* error) {
  return Entry(error,
               {{registry, "registry"},
                {function, "function"},
                {arguments, "arguments"},
                {aggregator, "aggregator"}},
               [&] {
                 const kst_context resolved = KernelContext(registry, context);
                 *aggregator = new kst_aggregator(
                     *registry, resolved,
                     {*registry->shared, resolved.device, absl::AsciiStrToLower(function),
                      CopySignature(arguments, "`arguments`"), Choice::From(choice)});
               });
}

kst_code kst_aggregator_update(kst_aggregator* aggregator, const kst_context* context,
                               const kst_batch* arguments, const uint32_t* groups,
                               uint32_t n_groups, kst_error* error) {
  return Entry(error, {{aggregator, "aggregator"}},
               [&] { aggregator->Add(context, Form::kValues, arguments, groups, n_groups); });
}

kst_code kst_aggregator_merge(kst_aggregator* aggregator, const kst_context* context,
                              const kst_batch* partials, const uint32_t* groups, uint32_t n_groups,
                              kst_error* error) {
  return Entry(error, {{aggregator, "aggregator"}},
               [&] { aggregator->Add(context, Form::kPartial, partials, groups, n_groups); });
}

kst_code kst_aggregator_finish(kst_aggregator* aggregator, const kst_context* context,
                               uint32_t first, uint32_t n, kst_table** results, kst_error* error) {
  return Entry(error, {{aggregator, "aggregator"}, {results, "results"}},
               [&] { aggregator->Output(context, Form::kValues, first, n, results); });
}

kst_code kst_aggregator_partials(kst_aggregator* aggregator, const kst_context* context,
                                 uint32_t first, uint32_t n, kst_table** partials,
                                 kst_error* error) {
  return Entry(error, {{aggregator, "aggregator"}, {partials, "partials"}},
               [&] { aggregator->Output(context, Form::kPartial, first, n, partials); });
}

const kst_type* kst_aggregator_result_type(const kst_aggregator* aggregator) {
  return aggregator == nullptr ? nullptr : aggregator->bound->type(Form::kValues).get();
}

const kst_type* kst_aggregator_partial_type(const kst_aggregator* aggregator) {
  return aggregator == nullptr ? nullptr : aggregator->bound->type(Form::kPartial).get();
}

uint64_t kst_aggregator_bytes(const kst_aggregator* aggregator) {
  return aggregator == nullptr ? 0 : aggregator->memory.bytes();
}

const kst_kernel* kst_aggregator_kernel(const kst_aggregator* aggregator) {
  return aggregator == nullptr ? nullptr : aggregator->bound->kernel();
}

void kst_aggregator_free(kst_aggregator* aggregator) { delete aggregator; }
