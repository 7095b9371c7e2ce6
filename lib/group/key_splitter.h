// Splits a grouping's rows into partitions, so that equal keys meet in one.
#ifndef KEYSEAT_LIB_GROUP_KEY_SPLITTER_H_
#define KEYSEAT_LIB_GROUP_KEY_SPLITTER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "keyseat/kernel/memory.hpp"
#include "lib/registry/registry.h"

namespace keyseat::lib {

// Equal keys are equal in each column, so it hashes just one if that spreads the first rows evenly.
// Thread-safe. It borrows the registry.
class KeySplitter {
 public:
  // One thread's buffers, and the result of its last call.
  struct Parts {
    explicit Parts(const kst_context& context);

    std::span<const uint32_t> Selection(size_t part) const {
      return {rows.data() + starts[part], rows.data() + starts[part + 1]};
    }

    Buffer<uint32_t> of_rows;
    Buffer<uint32_t> rows;
    std::vector<uint64_t> starts;
  };

  KeySplitter(const Registry& registry, kst_device device, TypePtr keys, Choice choice,
              uint32_t n_parts);

  uint32_t n_parts() const { return n_parts_; }
  void Split(const kst_context& context, const kst_batch& keys, Parts& parts) const;

 private:
  struct Hashing {
    std::shared_ptr<const kst_kernel> partition;
    size_t first;  // of the columns that it takes
    size_t n_columns;
  };

  KernelPtr BindPartition(const TypePtr& signature) const;
  Hashing Choose(const kst_context& context, const kst_batch& keys, Parts& parts) const;
  void SplitBy(const Hashing& hashing, const kst_context& context, const kst_batch& keys,
               Parts& parts) const;

  const Registry& registry_;
  kst_device device_;
  TypePtr keys_;
  Choice choice_;
  uint32_t n_parts_;
  std::shared_ptr<const kst_kernel> by_all_;
  mutable std::mutex mutex_;
  mutable std::optional<Hashing> chosen_;  // set once, under the mutex
};

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_GROUP_KEY_SPLITTER_H_
