// One run of a scenario, in which one step fails. The scenario makes its calls through the trial,
// which checks each failure, and notes their results there, which must not depend on the failure.
#ifndef KEYSEAT_TESTS_FAILURES_TRIAL_H_
#define KEYSEAT_TESTS_FAILURES_TRIAL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "keyseat/keyseat.h"
#include "tests/failures/fault.h"

namespace keyseat::test {

// Throws, which ends the sweep and names its step.
void Require(bool holds, const char* otherwise);

// Runs what has no way to report a failure, and ends the program if it calls operator new.
void WithoutAllocating(const std::function<void()>& body);

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <class T>
Owned<T> Own(T* object) {
  static constexpr std::tuple kFrees = {
      &kst_registry_free,    &kst_kernel_free,     &kst_type_free,      &kst_text_free,
      &kst_table_free,       &kst_join_free,       &kst_build_free,     &kst_probe_free,
      &kst_expr_free,        &kst_predicate_free,  &kst_parquet_free,   &kst_scan_free,
      &kst_decoder_free,     &kst_evaluator_free,  &kst_budget_free,    &kst_profile_free,
      &kst_thread_pool_free, &kst_projection_free, &kst_aggregate_free, &kst_aggregator_free,
      &kst_group_table_free};
  return {object, [](T* it) { WithoutAllocating([=] { std::get<void (*)(T*)>(kFrees)(it); }); }};
}

// What a function writes through its last parameter before the error.
template <class... Parameters>
auto ResultOf(kst_code (*)(Parameters...)) -> std::remove_pointer_t<
    std::tuple_element_t<sizeof...(Parameters) - 2, std::tuple<Parameters...>>>;

struct Setting {
  const char* plugin = nullptr;  // null for the best kernels
  bool threaded = false;         // and profiled
};

class Trial {
 public:
  Trial(const Setting& setting, Fault& fault);

  const kst_context* context() const { return &context_; }
  const kst_choice* choice() const { return &choice_; }

  // Returns false if the call met the fault and failed as it should. Any other failure throws.
  template <auto kFunction, class... Arguments>
  [[nodiscard]] bool Attempt(Arguments... arguments) {
    return Run(reinterpret_cast<void*>(kFunction), KST_OK,
               [&](kst_error* error) { return kFunction(arguments..., error); });
  }

  // Makes the same call again after a failure.
  template <auto kFunction, class... Arguments>
  void Call(Arguments... arguments) {
    while (!Attempt<kFunction>(arguments...)) {
    }
  }

  // The same, for a function whose last argument, left out here, gets the result. A failure must
  // not touch it. An object comes back with its owner.
  template <auto kFunction, class... Arguments>
  auto Make(Arguments... arguments) {
    decltype(ResultOf(kFunction)) result;
    Poison(AsBytes(result));
    while (!Attempt<kFunction>(arguments..., &result)) RequireUntouched(AsBytes(result));
    if constexpr (std::is_pointer_v<decltype(result)>) {
      return Own(result);
    } else {
      return result;
    }
  }

  // For a call that must fail with `code` if nothing else goes wrong. Notes the message.
  template <auto kFunction, class... Arguments>
  void Refuse(kst_code code, Arguments... arguments) {
    while (!Run(nullptr, code, [&](kst_error* error) { return kFunction(arguments..., error); })) {
    }
    Note(error_.message);
  }

  // What Attempt does. `function` is counted as covered, unless it is null.
  bool Run(void* function, kst_code expected, const std::function<kst_code(kst_error*)>& call);
  const kst_error& error() const { return error_; }

  void Note(uint64_t number);
  void Note(std::string_view bytes);
  template <class T>
  void NoteEach(const T& numbers) {
    for (const uint64_t number : numbers) Note(number);
  }
  uint64_t digest() const { return digest_; }

  bool holds_memory() const { return blocks_ != 0 || bytes_ != 0; }

  template <class T>
  static std::span<std::byte> AsBytes(T& value) {
    return std::as_writable_bytes(std::span(&value, 1));
  }
  static void Poison(std::span<std::byte> bytes);
  static void RequireUntouched(std::span<const std::byte> bytes);

 private:
  static void* Allocate(void* state, size_t size, size_t alignment, void* stream);
  static void Deallocate(void* state, void* memory, size_t size, size_t alignment, void* stream);

  Fault& fault_;
  const kst_allocator allocator_ = {sizeof(kst_allocator), this, Allocate, Deallocate};
  Owned<kst_profile> profile_ = Own<kst_profile>(nullptr);
  kst_context context_ = {};
  kst_choice choice_;
  kst_error error_;
  std::atomic<int64_t> blocks_ = 0;
  std::atomic<int64_t> bytes_ = 0;
  uint64_t digest_ = 0;
};

// Whether a trial has seen this function of the library succeed.
bool IsCovered(void* function);

}  // namespace keyseat::test

#endif  // KEYSEAT_TESTS_FAILURES_TRIAL_H_
