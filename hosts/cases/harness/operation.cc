#include "hosts/cases/harness/operation.h"

#include <cmath>
#include <map>

#include "absl/strings/str_split.h"

namespace keyseat::cases {
namespace {

std::map<std::string, Operation>& Registered() {
  static std::map<std::string, Operation> operations;
  return operations;
}

}  // namespace

void Expect(bool holds, const char* otherwise) {
  if (!holds) throw Fault("broken contract", otherwise);
}

std::optional<size_t> AnswerPart::FirstDifference(const Values& actual) const {
  const auto agree = [&](const Value& expected, const Value& given) {
    const auto* a = std::get_if<double>(&expected.cell);
    const auto* b = std::get_if<double>(&given.cell);
    if (!tolerance || a == nullptr || b == nullptr) return expected == given;
    if (!std::isfinite(*a)) return *a == *b || (std::isnan(*a) && std::isnan(*b));
    return std::abs(*a - *b) <= tolerance->absolute + (tolerance->relative * std::abs(*a));
  };
  const auto [want, got] = std::ranges::mismatch(values, actual, agree);
  if (want == values.end() && got == actual.end()) return std::nullopt;
  return want - values.begin();
}

void ExpectSame(const Answer& expected, const Answer& actual, const std::string& kind) {
  for (size_t i = 0; i < std::min(expected.size(), actual.size()); ++i) {
    const AnswerPart& want = expected[i];
    const AnswerPart& got = actual[i];
    const std::optional<size_t> difference = want.FirstDifference(got.values);
    if (!difference && want.name == got.name) continue;
    const size_t at = difference.value_or(want.values.size());
    throw Fault(kind, "it differs from the reference at position " + std::to_string(at) +
                          Line("expected", want.name + ": " + Show(want.values, at)) +
                          Line("actual", got.name + ": " + Show(got.values, at)));
  }
  if (expected.size() != actual.size()) throw Fault(kind, "its parts differ in number");
}

std::string Subject::title() const {
  return samples::Describe(request) + (case_name.empty() ? "" : ", case " + case_name);
}

void Run::Call(const Step& step) const {
  before_call();
  mirror.Push();
  step();
  mirror.Pull();
}

void Run::Time(const Step& step) const {
  if (!is_benchmark()) return Call(step);
  mirror.Push();
  timer(step);
}

uint64_t Run::Bytes() const {
  if (bytes) return *bytes;
  uint64_t sum = 0;
  for (const size_t input : measured_inputs) sum += test.inputs[input].Bytes();
  return sum;
}

std::span<uint8_t> Run::Copy(std::string_view text) {
  const std::span copy = Array<uint8_t>(text.size());
  std::ranges::copy(text, copy.begin());
  return copy;
}

uint8_t* Run::Bitmap(std::span<const uint8_t> flags) {
  uint8_t* bits = Array<uint8_t>(BitmapBytes(flags.size())).data();
  for (size_t i = 0; i < flags.size(); ++i) SetBit(bits, i, flags[i] != 0);
  return bits;
}

const kst_batches* Run::Batches(std::vector<const kst_batch*> batches) {
  std::vector<uint64_t> starts = {0};
  for (const kst_batch* each : batches) starts.push_back(starts.back() + each->n_rows);
  const auto n = static_cast<uint32_t>(batches.size());
  return arena.Keep<kst_batches>(
      {{sizeof(kst_batches), n, arena.Keep(std::move(batches)), arena.Keep(std::move(starts))}});
}

Values BitsOf(const void* bits, size_t n) {
  Values values(n);
  for (size_t i = 0; i < n; ++i) values[i] = GetBit(bits, i);
  return values;
}

void ExpectSpareBitsClear(const void* bits, size_t n) {
  Expect(n % 8 == 0 || Load<uint8_t>(bits, n / 8) >> (n % 8) == 0,
         "the bits after the last row's are not clear");
}

Values ReadResult(const kst_type& type, const kst_output& column) {
  try {
    return samples::ReadOutput(type, column);
  } catch (const Error& error) {
    throw Fault("broken contract", error.what());
  }
}

std::vector<Options> Times(const std::vector<Options>& sets, const std::string& key,
                           const std::vector<std::string>& values) {
  std::vector<Options> product;
  for (const std::string& value : values) {
    for (Options options : sets) {
      if (!value.empty()) options.emplace_back(key, value);
      product.push_back(std::move(options));
    }
  }
  return product;
}

std::vector<Options> Combinations(const std::string& text) {
  std::vector<Options> sets(1);
  for (const absl::string_view part : absl::StrSplit(text, "; ", absl::SkipEmpty())) {
    const std::string key(part.substr(0, part.find('=')));
    sets = Times(sets, key, absl::StrSplit(part.substr(key.size() + 1), '|'));
  }
  return sets;
}

Registration::Registration(const char* name, decltype(Operation::make) make,
                           decltype(Operation::run) run, Operation rest) {
  rest.make = make;
  rest.run = run;
  Registered().emplace(name, std::move(rest));
}

const kst_operation_descriptor& DescriptorOf(const Registry& registry, const std::string& name) {
  static constexpr kst_operation_descriptor kUndescribed = {};
  const kst_operation_descriptor* descriptor = kst_registry_operation(registry.get(), name.c_str());
  return descriptor != nullptr ? *descriptor : kUndescribed;
}

const Operation* FindOperation(const Registry& registry, const std::string& name) {
  if (const auto found = Registered().find(name); found != Registered().end()) {
    return &found->second;
  }
  return DescriptorOf(registry, name).result != KST_RESULT_NONE ? &kTableCases : nullptr;
}

}  // namespace keyseat::cases
