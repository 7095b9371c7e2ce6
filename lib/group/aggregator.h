// An aggregate function's states: a kernel's, or those that the library makes of other operations.
#ifndef KEYSEAT_LIB_GROUP_AGGREGATOR_H_
#define KEYSEAT_LIB_GROUP_AGGREGATOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "keyseat/abi/group.h"
#include "lib/arrow/table.h"
#include "lib/registry/registry.h"

namespace keyseat::lib {

// Rows are arguments or results, or else partial states.
enum class Form : uint8_t { kValues, kPartial };

// For one thread at a time, under the rules of kst_aggregate_functions. It borrows its
// BoundAggregate.
class Aggregator {
 public:
  virtual ~Aggregator() = default;

  virtual void Add(const kst_context& context, Form form, const kst_batch& batch,
                   const kst_grouped_rows& rows) = 0;
  // One column for `n` groups from `first`. `own` has the allocators of the other calls.
  virtual std::vector<Array> Output(const kst_context& context, const kst_context& own, Form form,
                                    uint32_t first, uint32_t n) = 0;
};

// Immutable and thread-safe. It borrows the registry.
class BoundAggregate {
 public:
  virtual ~BoundAggregate() = default;

  const TypePtr& type(Form form) const { return form == Form::kValues ? result_ : partial_; }
  virtual const kst_kernel* kernel() const { return nullptr; }
  virtual std::unique_ptr<Aggregator> NewAggregator(const kst_context& context) const = 0;

 protected:
  TypePtr result_;
  TypePtr partial_;
};

struct AggregateRequest {
  const Registry& registry;
  kst_device device;
  std::string function;  // in lower case
  TypePtr arguments;     // a signature
  Choice choice;
};

std::unique_ptr<BoundAggregate> BindAggregate(const AggregateRequest& request);

// These take one argument.
std::unique_ptr<BoundAggregate> BindChosenValue(const AggregateRequest& request);
std::unique_ptr<BoundAggregate> BindDistinctCount(const AggregateRequest& request);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_GROUP_AGGREGATOR_H_
