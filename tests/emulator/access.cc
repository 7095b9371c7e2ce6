#include "tests/emulator/access.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tests/emulator/block.h"
#include "tests/emulator/fault.h"
#include "tests/emulator/memory.h"
#include "tests/emulator/random.h"

// The dynamic loader's way to a thread-local block, from a module's number and an offset.
extern "C" void* __tls_get_addr(size_t* module_and_offset);

namespace keyseat::emulator {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kKnowsSharedMemory = false;
#else
constexpr bool kKnowsSharedMemory = true;
#endif

// A thread gives way before one in this many of its stores, so that lost updates show.
constexpr uint32_t kStoresPerYield = 32;

struct Range {
  bool Holds(uintptr_t address, size_t n) const {
    return address - begin < size && n <= size - (address - begin);
  }
  uintptr_t begin = 0;
  size_t size = 0;
};

// The shared object that a kernel is in.
struct Module {
  std::vector<Range> constants;
  size_t number = 0;
  size_t shared_bytes = 0;
};

Module FindModule(uintptr_t code) {
  struct Search {
    uintptr_t code;
    Module found;
  } search = {code, {}};
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* state) -> int {
    auto& [code, module] = *static_cast<Search*>(state);
    module = {{}, info->dlpi_tls_modid, 0};
    for (int i = 0; i < info->dlpi_phnum; ++i) {
      const auto& segment = info->dlpi_phdr[i];
      if (segment.p_type == PT_TLS) module.shared_bytes = segment.p_memsz;
      if (segment.p_type == PT_GNU_RELRO ||
          (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0)) {
        module.constants.push_back({info->dlpi_addr + segment.p_vaddr, segment.p_memsz});
      }
    }
    return std::ranges::any_of(module.constants, [&](Range range) { return range.Holds(code, 1); });
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

// A time, with a thread's number in the low bits.
using Touch = uint64_t;
constexpr uint64_t kTick = kMostThreads;

// The last plain read and write of a byte of shared memory.
struct SharedByte {
  Touch read, write;
};

struct Launch {
  const Module* module = nullptr;
  Range arguments, shared;
  SharedByte* history = nullptr;
  // Time passes at each new block, barrier and __syncwarp.
  uint64_t now = 0, block_began = 0, barrier_passed = 0;
  std::array<uint64_t, kMostThreads> warp_barrier_passed = {};
  // Blocks are numbered across launches, by twos.
  uint32_t first_block = 0, block = 0;
} launch;

const char* Verb(Access access) { return access == Access::kRead ? "reads" : "writes"; }

// For a touch since the block's last barrier.
void CheckNoRace(Touch earlier, Access access) {
  const uint32_t other = earlier % kTick;
  if (other == threadIdx.x) return;
  const bool same_warp = other / warpSize == threadIdx.x / warpSize;
  if (same_warp && earlier < launch.warp_barrier_passed[threadIdx.x]) return;
  Fail(cudaErrorLaunchFailure,
       "a kernel %s shared memory that thread %u %s, with no barrier between them", Verb(access),
       other, access == Access::kWrite ? "read" : "wrote");
}

// Writes of several threads pass, as they may all set one flag; so does a peek at an atomic.
[[gnu::noinline]] void CheckShared(uintptr_t address, size_t size, Access access) {
  const Touch touch = launch.now + threadIdx.x;
  const uint64_t block_began = launch.block_began;
  const uint64_t barrier_passed = launch.barrier_passed;
  SharedByte* history = launch.history + (address - launch.shared.begin);
  for (size_t i = 0; i < size; ++i) {
    SharedByte& byte = history[i];
    if (byte.write < block_began) [[unlikely]] {
      reinterpret_cast<uint8_t*>(address)[i] = kFreshByte;
      byte.write = block_began;
    }
    const Touch earlier = access == Access::kWrite ? byte.read : byte.write;
    if (earlier >= barrier_passed) [[unlikely]] {
      CheckNoRace(earlier, access);
    }
    if (access != Access::kAtomic) (access == Access::kWrite ? byte.write : byte.read) = touch;
  }
}

// Blocks run in turn, so that an update which would race with another block's is never lost here.
// Instead a byte is marked with the last block to write it, or with one more than the number of a
// later block that has read it, and so must not write it.
void CheckNoLostUpdate(uintptr_t address, size_t size, Access access) {
  uint32_t* marks = MarksAt(address, access != Access::kRead);
  if (marks == nullptr) return;
  const uint32_t first_block = launch.first_block;
  const uint32_t block = launch.block;
  for (uint32_t& mark : std::span(marks, size)) {
    if (access == Access::kRead) {
      if (mark >= first_block && mark < block) mark = block + 1;
    } else if (std::exchange(mark, block) == block + 1 && access == Access::kWrite) {
      Fail(cudaErrorLaunchFailure,
           "a kernel reads and then writes, without an atomic, what another block writes");
    }
  }
}

bool IsConstant(uintptr_t address, size_t size) {
  return launch.arguments.Holds(address, size) ||
         std::ranges::any_of(launch.module->constants,
                             [&](Range range) { return range.Holds(address, size); });
}

template <class T>
T Combine(Atomic kind, T old, T value, T expected) {
  switch (kind) {
    case Atomic::kAdd:
      return static_cast<T>(static_cast<std::make_unsigned_t<T>>(old) + value);
    case Atomic::kMin:
      return std::min(old, value);
    case Atomic::kMax:
      return std::max(old, value);
    case Atomic::kAnd:
      return old & value;
    case Atomic::kOr:
      return old | value;
    case Atomic::kXor:
      return old ^ value;
    case Atomic::kExchange:
      return value;
    case Atomic::kCompareAndSwap:
      return old == expected ? value : old;
  }
  return old;
}

double Combine(Atomic /*kind*/, double old, double value, double /*expected*/) {
  return old + value;
}

}  // namespace

void NoteNewLaunch(const KernelCall& call) {
  static auto& modules = *new std::unordered_map<uintptr_t, Module>;
  static auto& history = *new std::vector<SharedByte>;
  const auto code = reinterpret_cast<uintptr_t>(call.run);
  const auto [entry, is_new] = modules.try_emplace(code);
  if (is_new) entry->second = FindModule(code);
  const Module& module = entry->second;
  launch.module = &module;
  launch.first_block = launch.block + 2;
  launch.arguments = {reinterpret_cast<uintptr_t>(call.closure), call.closure_bytes};
  launch.shared = {};
  if (module.shared_bytes == 0) return;
  std::array<size_t, 2> start = {module.number, 0};
  launch.shared = {reinterpret_cast<uintptr_t>(__tls_get_addr(start.data())), module.shared_bytes};
  if (history.size() < module.shared_bytes) history.resize(module.shared_bytes);
  launch.history = history.data();
}

void NoteNewBlock() {
  launch.block += 2;
  launch.block_began = launch.now += kTick;
  NoteBarrier();
}

void NoteBarrier() { launch.barrier_passed = launch.now += kTick; }

void NoteWarpBarrier(uint32_t first_thread, uint32_t lanes) {
  launch.now += kTick;
  for (int lane = 0; lane < warpSize; ++lane) {
    if (((lanes >> lane) & 1) != 0) launch.warp_barrier_passed[first_thread + lane] = launch.now;
  }
}

void CheckAccess(uintptr_t address, size_t size, Access access) {
  if (IsOnDevice(address)) {
    CheckDeviceRange(address, size, access == Access::kRead ? "a kernel reads" : "a kernel writes");
    CheckNoLostUpdate(address, size, access);
    if (access == Access::kWrite && Random(kStoresPerYield) == 0) Yield();
  } else if (launch.shared.Holds(address, size)) {
    CheckShared(address, size, access);
  } else if (kKnowsSharedMemory && (access != Access::kRead || !IsConstant(address, size))) {
    Fail(cudaErrorIllegalAddress, "a kernel %s %zu bytes at %#zx, which is not device memory",
         Verb(access), size, address);
  }
}

template <class T>
T Update(Atomic kind, T* address, T value, T expected) noexcept {
  const auto number = reinterpret_cast<uintptr_t>(address);
  if (number % sizeof(T) != 0) {
    Fail(cudaErrorMisalignedAddress, "an atomic of %zu bytes is misaligned", sizeof(T));
  }
  Interleave();
  CheckAccess(number, sizeof(T), Access::kAtomic);
  const T old = *address;
  *address = Combine(kind, old, value, expected);
  Interleave();
  return old;
}

template double Update(Atomic, double*, double, double) noexcept;
template int Update(Atomic, int*, int, int) noexcept;
template unsigned Update(Atomic, unsigned*, unsigned, unsigned) noexcept;
template long long Update(Atomic, long long*, long long, long long) noexcept;
template unsigned long long Update(Atomic, unsigned long long*, unsigned long long,
                                   unsigned long long) noexcept;

}  // namespace keyseat::emulator
