// Turns C++ classes into the function tables of abi/group.h, which has their contracts.
#ifndef KEYSEAT_SDK_GROUP_HPP_
#define KEYSEAT_SDK_GROUP_HPP_

#include <cstdint>
#include <memory>

#include "keyseat/abi/group.h"
#include "keyseat/sdk/adapter.hpp"

namespace keyseat {

class GroupIndex {
 public:
  virtual ~GroupIndex() = default;
  virtual void Assign(const kst_context& context, const kst_batch& keys, kst_assignment& out) = 0;
};

// std::unique_ptr<GroupIndex> NewIndex(const kst_context&) const;
template <class Kernel>
struct GroupOperation : internal::OperationOf<Kernel> {
  static constexpr const char* kName = KST_OP_GROUP;
  static constexpr kst_group_functions kFunctions = {
      sizeof(kst_group_functions),
      internal::Adapt<const Kernel>(
          [](const Kernel& kernel, const kst_context& context) -> std::unique_ptr<GroupIndex> {
            return kernel.NewIndex(context);
          }),
      KEYSEAT_ADAPT(GroupIndex, Assign), internal::Destroy<GroupIndex>};
};

class AggregateStates {
 public:
  virtual ~AggregateStates() = default;
  virtual void Update(const kst_context& context, const kst_batch& arguments,
                      const kst_grouped_rows& rows) = 0;
  virtual void Merge(const kst_context& context, const kst_batch& partials,
                     const kst_grouped_rows& rows) = 0;
  virtual void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) = 0;
  virtual void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                              kst_output& out) = 0;
};

// const kst_type& result_type() const;
// const kst_type& partial_type() const;
// std::unique_ptr<AggregateStates> NewStates(const kst_context&) const;
template <class Kernel>
struct AggregateOperation : internal::OperationOf<Kernel> {
  static constexpr const char* kName = KST_OP_AGGREGATE;
  static constexpr kst_aggregate_functions kFunctions = {
      sizeof(kst_aggregate_functions),
      [](void* state) { return &static_cast<const Kernel*>(state)->result_type(); },
      [](void* state) { return &static_cast<const Kernel*>(state)->partial_type(); },
      internal::Adapt<const Kernel>(
          [](const Kernel& kernel, const kst_context& context) -> std::unique_ptr<AggregateStates> {
            return kernel.NewStates(context);
          }),
      KEYSEAT_ADAPT(AggregateStates, Update),
      KEYSEAT_ADAPT(AggregateStates, Merge),
      KEYSEAT_ADAPT(AggregateStates, Finish),
      KEYSEAT_ADAPT(AggregateStates, ExportPartials),
      internal::Destroy<AggregateStates>};
};

}  // namespace keyseat

#endif  // KEYSEAT_SDK_GROUP_HPP_
