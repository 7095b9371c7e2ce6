// What `keyseat check` and `keyseat bench` know of an operation: how to make a case and run it.
//
// A case's data is made and read on the host, and Run carries it to a GPU and back. So an operation
// serves every device if its arrays come from Run or Staged, its calls go through Run, the pointers
// in its own structs through OnDevice, and its outputs through NewOutput and Fetch.
#ifndef KEYSEAT_HOSTS_CASES_HARNESS_OPERATION_H_
#define KEYSEAT_HOSTS_CASES_HARNESS_OPERATION_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hosts/cases/harness/maker.h"
#include "hosts/samples/mirror.h"
#include "keyseat/abi/descriptor.h"
#include "keyseat/sdk/output.hpp"

namespace keyseat::cases {

// The kernel broke its contract. Shrinking keeps to one `kind` of fault.
class Fault : public std::runtime_error {
 public:
  Fault(const std::string& kind, const std::string& detail)
      : std::runtime_error(kind + ": " + detail) {}
};

void Expect(bool holds, const char* otherwise);

// The request cannot be checked, for this reason.
class Uncheckable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A request to run cases of.
struct Subject {
  std::string title() const;

  Request request;
  // For a case that a plugin supplies: that plugin's "cases" kernel.
  std::shared_ptr<const Kernel> supplier = {};
  std::string case_name = {};
  uint64_t case_index = 0;
};

// How far a float may be from the expected one: the sum of the two. All NaNs are then alike, and so
// are the two zeros.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct AnswerPart {
  AnswerPart(std::string called, Values list, std::optional<Tolerance> within = {})
      : name(std::move(called)), values(std::move(list)), tolerance(within) {}

  // The first position at which `actual` differs, if there is one.
  std::optional<size_t> FirstDifference(const Values& actual) const;

  std::string name;
  Values values;
  std::optional<Tolerance> tolerance;  // without one, floats must have the same bits
};

// All that two correct kernels must agree on.
using Answer = std::vector<AnswerPart>;

// Throws a Fault of that kind, which shows the first difference.
void ExpectSame(const Answer& expected, const Answer& actual, const std::string& kind);

// As an argument, an array from Run::Array that the ABI keeps in host memory.
template <class T>
struct OnHost {
  T* array;
};

// Kernel calls, with their arguments in place. It throws what the kernel reports, as an Error.
using Step = std::function<void()>;

// One run of a case on a kernel.
struct Run {
  const kst_type& type(size_t column = 0, size_t input = 0) const {
    return *TypeOf(subject.request.signatures[input]).children[column];
  }
  std::string option(std::string_view key) const {
    return subject.request.option(key).value_or("");
  }
  uint64_t knob(std::string_view name) const { return test.knob(name); }
  const kst_batch* batch(size_t input = 0) const { return &staged[input].batch(); }
  bool is_benchmark() const { return test.axes.has_value(); }
  // How many of so many rows an engine would pass at a time. A GPU gets them all.
  uint32_t BatchRows(uint32_t n_rows) const { return OnCpu(context) ? 2048 : n_rows; }

  // A call of a function that takes a state, a table or a cursor, and then the context.
  template <class Function, class... Arguments>
  auto StepOn(Function function, void* handle, Arguments... arguments) const {
    return [function, handle, &context = context, ... passed = Passed(arguments)] {
      CallOrThrow(function, handle, &context, passed...);
    };
  }
  // A call of a function of the kernel's table that takes its state first.
  template <class Functions, class Function, class... Arguments>
  auto StepOf(Function Functions::* function, Arguments... arguments) const {
    return StepOn(samples::FunctionsOf<Functions>(kernel).*function, samples::StateOf(kernel),
                  arguments...);
  }

  // Makes the calls once, with the copies to and from a GPU around them.
  void Call(const Step& step) const;
  template <class... Arguments>
  void CallOn(Arguments... arguments) const {
    Call(StepOn(arguments...));
  }
  // As Call in a check. A benchmark repeats and times the step, and the run ends there.
  void Time(const Step& step) const;

  // Of one step; see `bytes`.
  uint64_t Bytes() const;

  // For a pointer inside an argument. An array that the kernel writes is fetched after the next
  // call alone, so ask again for each.
  template <class T>
  auto* OnDevice(T* host) const {
    return mirror.OnDevice(host);
  }
  Output NewOutput(const kst_type& of) const { return {DataMemory(context), of}; }
  // An output as the host can read it, valid until the next call.
  kst_output Fetch(const Output& out) { return mirror.Fetch(*out, arena); }

  // An array of garbage. In a check it ends at a guard page.
  template <class T>
  std::span<T> Array(size_t n) {
    void* memory = arena.Allocate(n * sizeof(T));
    std::memset(memory, 0xA5, n * sizeof(T));
    return {static_cast<T*>(memory), n};
  }
  std::span<uint8_t> Copy(std::string_view text);
  // Of one column of an input; a null is 0.
  template <class T>
  std::span<T> Numbers(size_t input, size_t column = 0) {
    const std::span<T> numbers = Array<T>(test.inputs[input].n_rows);
    for (size_t row = 0; row < numbers.size(); ++row) {
      const auto* number = std::get_if<Int128>(&test.inputs[input].At(column, row).cell);
      numbers[row] = number == nullptr ? 0 : static_cast<T>(*number);
    }
    return numbers;
  }
  // The spare bits of the last byte are garbage.
  uint8_t* Bitmap(std::span<const uint8_t> flags);
  // The batches one after another. It borrows them.
  const kst_batches* Batches(std::vector<const kst_batch*> batches);

  // Batches, columns and arrays from an arena go to the device. Counts and other structs stay.
  template <class T>
  auto Passed(T argument) const {
    using Pointee = std::remove_const_t<std::remove_pointer_t<T>>;
    if constexpr (samples::Describes<Pointee>) {
      return OnDevice(argument);
    } else if constexpr (std::is_pointer_v<T> && !std::is_class_v<Pointee>) {
      return OnCpu(context) || !samples::FindBuffer(argument) ? argument : OnDevice(argument);
    } else {
      return argument;
    }
  }
  template <class T>
  T* Passed(OnHost<T> argument) const {
    return argument.array;
  }

  const Registry& registry;
  const Subject& subject;
  const Kernel& kernel;
  const Case& test;
  std::span<const Staged> staged;
  const kst_context& context;
  samples::Mirror& mirror;
  void (*before_call)() = [] {};
  bool is_oracle = false;  // its answer is the one to expect
  // A benchmark's timer, which leaves by an exception, and how much one step works through. By
  // default those are the case's rows and the bytes of the measured inputs.
  std::function<void(const Step&)> timer = {};
  std::vector<size_t> measured_inputs = {0};
  std::optional<uint64_t> rows = {};
  std::optional<uint64_t> bytes = {};
  samples::Arena arena{is_benchmark() ? Placement::kAligned : Placement::kGuarded};
};

template <class T>
Values ValuesOf(std::span<T> numbers) {
  return Values(numbers.begin(), numbers.end());
}
Values BitsOf(const void* bits, size_t n);
void ExpectSpareBitsClear(const void* bits, size_t n);

// A malformed output is a Fault. As an Error it would pass if the oracle is the same kernel.
Values ReadResult(const kst_type& type, const kst_output& column);

// Each set with each value. An empty value leaves the key out.
std::vector<Options> Times(const std::vector<Options>& sets, const std::string& key,
                           const std::vector<std::string>& values);
// Every combination in a text such as "encoding=RLE|PLAIN; bit_width=3|12".
std::vector<Options> Combinations(const std::string& text);

struct Operation {
  void (*make)(Maker& maker, uint32_t n_rows) = nullptr;
  Answer (*run)(Run& run) = nullptr;
  // For a plugin's own types, which the reference does not know: throws a Fault if one is broken.
  void (*check_laws)(Run& run, const Answer& answer) = nullptr;
  // The sets of options that make sense for these columns, the default first; none if the operation
  // cannot take them. If this is null, they follow from the operation's descriptor.
  std::vector<Options> (*option_sets)(TypeList columns) = nullptr;
  // Further sets that a kernel gets if it lists their keys, as Combinations.
  std::vector<const char*> more_options = {};
  // An option that names a function. A kernel also gets its own name, up to each `_` and whole.
  const char* function_option = nullptr;

  // The usual requests, as Combinations of `type` and options. Every plugin is timed on those that
  // it serves, so that results compare. One signature stands for all of the operation's inputs.
  std::vector<const char*> benchmarks = {};
  // The ways to run each, as Combinations of further axes, and whether one suits a request.
  std::vector<const char*> axes = {""};
  bool (*suits)(const Request& request, const Options& axes) = nullptr;
  bool has_null_axis = true;  // so each request is also timed with nullable columns

  bool has_operands = false;        // its columns are operands, so each pair of types is tried
  bool reads_storage_only = false;  // so any values of a plugin's type will do
  bool is_own_oracle = false;       // on plain inputs, for a request that no reference serves
  bool verifies_itself = false;     // `run` needs no reference, and must succeed
};

// Each cases file defines one at namespace scope for each of its operations.
struct Registration {
  Registration(const char* name, decltype(Operation::make) make, decltype(Operation::run) run,
               Operation rest);
};

// Its name is null if the operation has none.
const kst_operation_descriptor& DescriptorOf(const Registry& registry, const std::string& name);

// An operation's own cases, or else kTableCases if its descriptor allows; or null.
const Operation* FindOperation(const Registry& registry, const std::string& name);

// For any operation from tables to a table.
extern const Operation kTableCases;

// For the cases that plugins supply; see abi/conformance.h. `use` is a KST_CASE_ bit.
extern const Operation kSuppliedCases;
std::vector<Subject> ListSuppliedCases(const Registry& registry, const LoadedPlugin& plugin,
                                       uint32_t use);
// Makes a case's inputs and frees them, which tries the "cases" kernel alone.
void PrepareSuppliedCase(const Subject& subject, uint64_t seed);

}  // namespace keyseat::cases

#endif  // KEYSEAT_HOSTS_CASES_HARNESS_OPERATION_H_
