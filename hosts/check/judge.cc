#include "hosts/check/judge.h"

#include <utility>

#include "hosts/cases/harness/candidates.h"
#include "hosts/cases/harness/tool.h"
#include "hosts/check/device.h"
#include "hosts/samples/failures.h"

namespace keyseat::check {
namespace {

// So many allocations, and so many polls, are failed one by one; later ones ever more sparsely.
constexpr uint64_t kEachStepUpTo = 256;
constexpr uint64_t kSomeStepsUpTo = 2;

// Claims several threads and runs the tasks last to first on one, so that a case can be repeated.
constexpr kst_executor kBackwards = {sizeof kBackwards, 3, nullptr,
                                     [](void*, uint64_t n, kst_task task, void* argument) {
                                       while (n-- > 0) task(argument, n);
                                     }};

std::string ShowError(const Error& error) {
  if (error.code() == KST_OK) return "success";
  return std::string("the error ") + kst_code_name(error.code()) + " (" + error.what() + ")";
}

// Where every hash collides, time grows with the square of the rows.
bool IsTooSlow(const Subject& subject, const Case& test) {
  const auto is_long = [](const cases::Input& input) { return input.n_rows > 300; };
  return subject.request.option("collide") && std::ranges::any_of(test.inputs, is_long);
}

bool HasPluginType(const samples::Request& request) {
  return std::ranges::any_of(request.signatures, [](const std::string& signature) {
    return samples::FindPluginType(samples::TypeOf(signature)) != nullptr;
  });
}

}  // namespace

std::optional<Kernel> BindOracle(const CheckedKernel& kernel, const cases::Request& request) {
  std::vector<std::string> names;
  for (const LoadedPlugin& other : kernel.registry.Plugins()) {
    const std::string name = other.descriptor->name;
    if (name == kernel.plugin_name() || !cases::HasOperation(other, request.operation)) continue;
    if (name == "reference") names.insert(names.begin(), name);
    if (name.starts_with("cpu_")) names.push_back(name);
  }
  // What only a GPU also does, `reference` must at least do alike on plain and on awkward inputs.
  if (names.empty() && kernel.plugin_name() == "reference") names.emplace_back("reference");
  // Most codecs have only their library, whose pages the cases compare with what they compressed.
  if (kernel.plugin_name() == "cpu_codecs") names.emplace_back("cpu_codecs");
  std::optional<Kernel> oracle;
  for (size_t i = 0; i < names.size() && !oracle; ++i) {
    samples::ErrorFrom([&] { oracle = samples::Bind(kernel.registry, request, names[i]); });
  }
  return oracle;
}

Judge::Judge(const CheckedKernel& kernel, const cases::Operation& operation, const Subject& subject)
    : kernel_(kernel),
      operation_(operation),
      obeys_laws_(operation.check_laws != nullptr && HasPluginType(subject.request)) {
  if (!obeys_laws_ && !operation.verifies_itself) {
    std::optional<Kernel> oracle = BindOracle(kernel, subject.request);
    if (!oracle && operation.is_own_oracle) oracle = kernel.Bind(subject.request);
    if (!oracle) throw cases::Uncheckable("no reference serves " + subject.title());
    oracle_ = {subject, std::move(*oracle)};
  }
  variants_.push_back({subject, kernel.Bind(subject.request)});
  for (const auto& tuning : cases::TuningsOf(kernel.descriptor)) {
    if (subject.request.option(tuning.first)) continue;
    Subject tuned = subject;
    tuned.request.options.push_back(tuning);
    // A kernel may lack a target, or leave it to another.
    samples::ErrorFrom([&] {
      Kernel bound = kernel.Bind(tuned.request);
      if (bound.name() == kernel.descriptor.name) variants_.push_back({tuned, std::move(bound)});
    });
  }
}

void Judge::Try(const Case& test, Failures failures, Progress& progress,
                std::optional<size_t> only) const {
  if (only && IsTooSlow(variants_[*only].subject, test)) only = 0;
  const size_t first = only.value_or(0);
  progress.variant = first;
  PlacedCase placed = {test, Stage(test), OpenDevice(kernel_.registry, kernel_.descriptor.device)};
  const Outcome expected = AskOracle(test);
  for (size_t variant = first; variant < (only ? first + 1 : variants_.size()); ++variant) {
    if (IsTooSlow(variants_[variant].subject, test)) continue;
    progress.variant = variant;
    ++progress.n_cases;
    const Outcome actual = Observe(variants_[variant], placed);
    if (actual.error.code() != expected.error.code()) {
      throw Fault("wrong code", "the call did not end as it should" +
                                    Line("expected", ShowError(expected.error)) +
                                    Line("actual", ShowError(actual.error)));
    }
    if (actual.error.code() != KST_OK) {
      cases::Expect(actual.error.what()[0] != '\0', "it failed without a message");
      continue;
    }
    ++progress.n_answered;
    if (oracle_) cases::ExpectSame(expected.answer, actual.answer, "wrong answer");
    if (obeys_laws_) {
      cases::Run run = NewRun(variants_[variant], placed, placed.device);
      operation_.check_laws(run, actual.answer);
    }
    if (variant == first && failures != Failures::kNone) {
      progress.n_injected += Inject(variants_[variant], placed, actual.answer, failures);
    }
  }
}

cases::Run Judge::NewRun(const Variant& variant, PlacedCase& placed,
                         const kst_context& context) const {
  return {kernel_.registry,
          variant.subject,
          variant.kernel,
          placed.test,
          placed.staged,
          context,
          placed.mirror,
          Beat,
          oracle_ && &variant == &*oracle_};
}

Answer Judge::RunOnce(const Variant& variant, PlacedCase& placed, const kst_context& host) const {
  Beat();
  Answer answer;
  RunOnDevice(placed.device, host, [&](kst_context context) {
    cases::Run run = NewRun(variant, placed, context);
    if (placed.test.has_executor && !run.is_oracle) context.executor = &kBackwards;
    answer = operation_.run(run);
  });
  return answer;
}

Judge::Outcome Judge::Observe(const Variant& variant, PlacedCase& placed) const {
  Outcome outcome;
  const std::string misuse = samples::WatchMemory([&](const kst_context& watched) {
    outcome.error = samples::ErrorFrom([&] { outcome.answer = RunOnce(variant, placed, watched); });
  });
  if (!misuse.empty()) throw Fault("misused memory", misuse);
  return outcome;
}

// The oracle gets the same rows with no offset and no garbage, so the two cannot err alike.
Judge::Outcome Judge::AskOracle(const Case& test) const {
  if (!oracle_) return {};
  const kst_device device = compares_with_itself() ? kernel_.descriptor.device : KST_DEVICE_CPU;
  PlacedCase placed = {test, {}, OpenDevice(kernel_.registry, device)};
  for (cases::Input input : test.inputs) {
    input.layout = {0, samples::Placement::kAligned};
    placed.staged.emplace_back(input);
  }
  return Observe(*oracle_, placed);
}

// Every run is on the same bound kernel, and the last meets no failure, so it shows that the
// kernel still works.
uint64_t Judge::Inject(const Variant& variant, PlacedCase& placed, const Answer& expected,
                       Failures failures) const {
  uint64_t n_runs = 0;
  const auto body = [&](const kst_context& failing) {
    ++n_runs;
    cases::ExpectSame(expected, RunOnce(variant, placed, failing),
                      "wrong answer after a refusal or a cancellation");
  };
  try {
    samples::InjectFailures(body, failures == Failures::kEach ? kEachStepUpTo : kSomeStepsUpTo);
  } catch (const Error& error) {
    throw Fault("mishandled failure", error.what());
  }
  return n_runs - 2;  // but for the last of the refusals, and of the cancellations
}

}  // namespace keyseat::check
