#include "lib/group/aggregator.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "lib/expr/evaluator.h"
#include "lib/ops/gather_source.h"
#include "lib/ops/project.h"
#include "lib/types/text.h"

namespace keyseat::lib {
namespace {

class KernelStates final : public Aggregator {
 public:
  KernelStates(const BoundAggregate& bound, const kst_context& context)
      : bound_(bound),
        kernel_(*bound.kernel()),
        states_(nullptr, kernel_.functions<kst_aggregate_functions>().states_destroy) {
    void* states = nullptr;
    kernel_.Call(&kst_aggregate_functions::states_create, context, 0, &states);
    states_.reset(states);
  }

  void Add(const kst_context& context, Form form, const kst_batch& batch,
           const kst_grouped_rows& rows) override {
    const auto add =
        form == Form::kValues ? &kst_aggregate_functions::update : &kst_aggregate_functions::merge;
    kernel_.CallOn(states_.get(), add, context, batch.n_rows, &batch, &rows);
  }

  std::vector<Array> Output(const kst_context& context, const kst_context& /*own*/, Form form,
                            uint32_t first, uint32_t n) override {
    const auto write = form == Form::kValues ? &kst_aggregate_functions::finish
                                             : &kst_aggregate_functions::export_partials;
    const Table no_rows = {MakeSignature({bound_.type(form)}), {}, context.device};
    const GatherSource adopter(no_rows, 0, /*detach=*/true);
    std::vector<Array> arrays;
    for (uint32_t done = 0; done < n; done += arrays.back().view.length) {
      keyseat::Output output(DataMemory(context), adopter.type());
      kernel_.CallOn(states_.get(), write, context, 0, first + done, n - done, output.get());
      if (output->length <= 0 || output->length > n - done) {
        throw Invalid("the kernel ", kernel_.descriptor.name, " wrote ", output->length,
                      " groups of ", n - done);
      }
      arrays.push_back(adopter.Adopt(std::move(output)));
    }
    return arrays;
  }

 private:
  const BoundAggregate& bound_;
  const kst_kernel& kernel_;
  std::unique_ptr<void, void (*)(void*)> states_;
};

class KernelAggregate final : public BoundAggregate {
 public:
  explicit KernelAggregate(const AggregateRequest& request) {
    Choice choice = request.choice.With("function", request.function);
    // The result of min, say, keeps the extension type.
    std::erase_if(choice.options, [](const auto& option) { return option.first == "extensions"; });
    kernel_ =
        request.registry.Bind({KST_OP_AGGREGATE, request.device, {request.arguments}, choice});
    const auto& functions = kernel_->functions<kst_aggregate_functions>();
    Within(kernel_->plugin, "/", kernel_->descriptor.name, [&] {
      result_ = CopyType(functions.result_type(kernel_->state));
      partial_ = CopyType(functions.partial_type(kernel_->state));
    });
  }

  const kst_kernel* kernel() const override { return kernel_.get(); }
  std::unique_ptr<Aggregator> NewAggregator(const kst_context& context) const override {
    return std::make_unique<KernelStates>(*this, context);
  }

 private:
  KernelPtr kernel_;
};

using AggregateBinder = std::unique_ptr<BoundAggregate> (*)(const AggregateRequest&);

// A function of one argument, which is cast to another type first.
class CastAggregate final : public BoundAggregate {
 public:
  CastAggregate(AggregateRequest request, const TypePtr& type, AggregateBinder bind) {
    const TypePtr input = MakeSignature({Renamed(ChildOf(request.arguments, 0), "x")});
    const ExprPtr cast =
        MakeExpr(Application{KST_EXPR_CAST, {MakeExpr(ColumnName{KST_SIDE_EITHER, "x"})}, type});
    cast_ = BindProjection(request.registry, request.device, {&cast, 1}, input,
                           request.choice.ForHelper());
    request.arguments = cast_->result_type;
    inner_ = bind(request);
    result_ = inner_->type(Form::kValues);
    partial_ = inner_->type(Form::kPartial);
  }

  const kst_kernel* kernel() const override { return inner_->kernel(); }
  std::unique_ptr<Aggregator> NewAggregator(const kst_context& context) const override {
    return std::make_unique<States>(*this, context);
  }

 private:
  class States final : public Aggregator {
   public:
    States(const CastAggregate& bound, const kst_context& context)
        : evaluator_(bound.cast_, context), inner_(bound.inner_->NewAggregator(context)) {}

    void Add(const kst_context& context, Form form, const kst_batch& batch,
             const kst_grouped_rows& rows) override {
      if (form == Form::kPartial) return inner_->Add(context, form, batch, rows);
      ProjectedColumns outputs(context, evaluator_.program());
      evaluator_.Project(context, batch, outputs.columns());
      const Array cast = outputs.Take(0);
      inner_->Add(context, form, BatchOf({&cast.view, 1}, batch.n_rows), rows);
    }
    std::vector<Array> Output(const kst_context& context, const kst_context& own, Form form,
                              uint32_t first, uint32_t n) override {
      return inner_->Output(context, own, form, first, n);
    }

   private:
    Evaluator evaluator_;
    std::unique_ptr<Aggregator> inner_;
  };

  ProgramPtr cast_;
  std::unique_ptr<BoundAggregate> inner_;
};

std::unique_ptr<BoundAggregate> BindKernel(const AggregateRequest& request) {
  return std::make_unique<KernelAggregate>(request);
}

// Null unless the argument can be cast to `type`, and the function takes that.
std::unique_ptr<BoundAggregate> TryCast(const AggregateRequest& request, const TypePtr& type,
                                        AggregateBinder bind) {
  return UnlessRejected([&] { return std::make_unique<CastAggregate>(request, type, bind); })
      .value_or(nullptr);
}

// A partial state lists the distinct values in one array, which narrow offsets or codes may not
// hold.
std::unique_ptr<BoundAggregate> BindWideDistinctCount(const AggregateRequest& request) {
  const TypePtr given = ChildOf(request.arguments, 0);
  TypePtr type = given->id == KST_TYPE_DICTIONARY ? ChildOf(given, 1) : given;
  if (IsBytes(*type) && LayoutOf(*type) != BytesLayout::kOffsets64) {
    type = SimpleType(IsText(*type) ? KST_TYPE_LARGE_UTF8 : KST_TYPE_LARGE_BINARY, 0, "");
  }
  auto bound = type == given ? nullptr : TryCast(request, type, BindDistinctCount);
  return bound != nullptr ? std::move(bound) : BindDistinctCount(request);
}

// For a function of one argument that no kernel takes as it is. Null if there is no other way.
std::unique_ptr<BoundAggregate> BindWithoutKernel(const AggregateRequest& request) {
  const std::string& function = request.function;
  if (function == "min" || function == "max" || function == "any_value") {
    return BindChosenValue(request);
  }
  const TypePtr type = ChildOf(request.arguments, 0);
  if (type->id == KST_TYPE_DICTIONARY) return TryCast(request, ChildOf(type, 1), BindKernel);
  if (type->id == KST_TYPE_NULL)
    return TryCast(request, SimpleType(KST_TYPE_INT, 8, ""), BindKernel);
  return nullptr;
}

}  // namespace

std::unique_ptr<BoundAggregate> BindAggregate(const AggregateRequest& request) {
  constexpr auto kBuiltIn =
      std::to_array<std::string_view>({"count", "count_distinct", "sum", "avg", "min", "max",
                                       "any_value", "var_samp", "stddev_samp"});
  const std::string& function = request.function;
  const bool is_built_in = std::ranges::count(kBuiltIn, function) != 0;
  const uint64_t n_arguments = request.arguments->n_children;
  if (is_built_in && n_arguments != 1 && (n_arguments != 0 || function != "count")) {
    throw Invalid(function, " takes one argument, not ", n_arguments);
  }
  if (function == "count_distinct") return BindWideDistinctCount(request);
  try {
    return BindKernel(request);
  } catch (const Error& error) {
    if (error.code() != KST_UNSUPPORTED) throw;
    if (auto bound = n_arguments == 1 ? BindWithoutKernel(request) : nullptr) return bound;
    if (is_built_in) throw;
    throw Prefixed(error, "\"", function, "\" is not count, sum, avg, min, max, any_value, ",
                   "var_samp or stddev_samp, and no plugin has it for these arguments");
  }
}

}  // namespace keyseat::lib
