// Lets standard containers take their memory from the host's allocator.
#ifndef KEYSEAT_PLUGINS_REFERENCE_GROUP_ARENA_H_
#define KEYSEAT_PLUGINS_REFERENCE_GROUP_ARENA_H_

#include <cstddef>
#include <memory_resource>

#include "keyseat/kernel/memory.hpp"

namespace keyseat::reference {

// It takes ever larger blocks, and returns them only when it is destroyed.
class Arena {
 public:
  explicit Arena(const kst_allocator& allocator) : blocks_(allocator), pieces_(&blocks_) {}

  std::pmr::memory_resource* get() { return &pieces_; }

 private:
  class Blocks final : public std::pmr::memory_resource {
   public:
    explicit Blocks(const kst_allocator& allocator) : source_(allocator) {}

   private:
    void* do_allocate(size_t bytes, size_t /*alignment*/) override {
      return Allocate(source_, bytes);
    }
    void do_deallocate(void* memory, size_t bytes, size_t /*alignment*/) override {
      Deallocate(source_, memory, bytes);
    }
    bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }

    MemorySource source_;
  };

  Blocks blocks_;
  std::pmr::monotonic_buffer_resource pieces_;
};

}  // namespace keyseat::reference

#endif  // KEYSEAT_PLUGINS_REFERENCE_GROUP_ARENA_H_
