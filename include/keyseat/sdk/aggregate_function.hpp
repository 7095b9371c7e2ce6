// Adds an aggregate function, from a struct that is one group's state:
//
//   struct Product {
//     static constexpr const char* kName = "product";
//     void Add(double value) { product *= value; }  // a parameter for each argument
//     void Merge(const Product& other) { product *= other.product; }
//     double Finish() const { return product; }
//     double product = 1;  // of an empty group
//   };
//   keyseat::AddAggregate<Product>(plugin);
//
// The parameters and the result are cells (kernel/cell.hpp). A row with a null is skipped, unless
// that parameter is a std::optional. The struct's bytes are the partial state.
#ifndef KEYSEAT_SDK_AGGREGATE_FUNCTION_HPP_
#define KEYSEAT_SDK_AGGREGATE_FUNCTION_HPP_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "keyseat/kernel/cell.hpp"
#include "keyseat/kernel/memory.hpp"
#include "keyseat/sdk/group.hpp"
#include "keyseat/sdk/plugin_builder.hpp"
#include "keyseat/sdk/write_cells.hpp"

namespace keyseat {
namespace internal {

template <class State>
using ResultOfState = std::remove_cvref_t<decltype(std::declval<const State&>().Finish())>;

template <class State, class... Arguments>
class StructStates final : public AggregateStates {
 public:
  StructStates(TypeList types, const kst_allocator& allocator)
      : types_(types), states_(allocator) {}

  void Update(const kst_context& /*context*/, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    [&]<size_t... k>(std::index_sequence<k...>) {
      const std::tuple readers{CellReader<Arguments>(arguments.columns[k], *types_[k])...};
      ForEachRow(arguments, rows, [&](State& state, uint32_t row) {
        if (((Cell<Arguments>::kNullable || !std::get<k>(readers).IsNull(row)) && ...)) {
          state.Add(Read(std::get<k>(readers), row)...);
        }
      });
    }(std::index_sequence_for<Arguments...>());
  }

  void Merge(const kst_context& /*context*/, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    const kst_column& column = partials.columns[0];
    ForEachRow(partials, rows, [&](State& state, uint32_t row) {
      state.Merge(std::bit_cast<State>(Load<Bytes>(column.values, PositionOf(column, row))));
    });
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    RequireWhole();
    WriteCells<ResultOfState<State>>(
        *context.allocator, n, [&](size_t i) { return At(first + i).Finish(); }, out);
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    RequireWhole();
    out.length = out.null_count = 0;
    uint8_t* values = Refill(*context.allocator, out.values, n * sizeof(State));
    for (size_t i = 0; i < n; ++i) Store(values, i, At(first + i));
    out.length = n;
  }

 private:
  using Bytes = std::array<char, sizeof(State)>;

  template <class T>
  static T Read(const CellReader<T>& reader, uint32_t row) {
    if constexpr (Cell<T>::kNullable) {
      if (reader.IsNull(row)) return std::nullopt;
    }
    return T(reader[row]);
  }

  const State& At(uint64_t group) const { return group < states_.size() ? states_[group] : empty_; }

  template <class Visit>
  void ForEachRow(const kst_batch& batch, const kst_grouped_rows& rows, const Visit& visit) {
    RequireWhole();
    const size_t before = states_.size();
    states_.resize(std::max<size_t>(before, rows.n_groups));
    std::uninitialized_fill(states_.begin() + before, states_.end(), empty_);
    is_whole_ = false;
    State* const states = states_.data();
    for (uint32_t i = 0; i < batch.n_rows; ++i) {
      visit(states[rows.groups == nullptr ? 0 : rows.groups[i]], RowAt(batch, i));
    }
    is_whole_ = true;
  }

  // Rows cannot be taken back, so a call that the function failed must not be repeated.
  void RequireWhole() const {
    if (is_whole_) return;
    throw Error(KST_INVALID,
                std::string(State::kName) + " failed partway through an earlier batch");
  }

  TypeList types_;
  State empty_ = State();
  Buffer<State> states_;
  bool is_whole_ = true;
};

template <class State, class... Arguments>
class StructAggregate {
 public:
  explicit StructAggregate(const Binding& binding) : types_(binding.columns()) {
    const std::string name = State::kName;
    if (binding.option("function") != name) PassOver("its function is " + name);
    size_t next = 0;
    if (types_.size() != sizeof...(Arguments) ||
        !(CanRead<typename Cell<Arguments>::Read>(*types_[next++]) && ...)) {
      Decline(name + " cannot read its arguments as " + Pattern());
    }
    using Result = Cell<ResultOfState<State>>;
    result_ = TypeOf<typename Result::Value>();
    result_.flags = Result::kNullable ? KST_NULLABLE : 0;
    partial_ = Plain(KST_TYPE_FIXED_BINARY, sizeof(State));
  }

  static std::string Pattern() {
    std::string list;
    ((list += ", " + std::string(PatternOf<typename Cell<Arguments>::Value>()) + "?"), ...);
    return "(" + list.erase(0, 2) + ")";
  }

  const kst_type& result_type() const { return result_; }
  const kst_type& partial_type() const { return partial_; }
  std::unique_ptr<AggregateStates> NewStates(const kst_context& context) const {
    return std::make_unique<StructStates<State, Arguments...>>(types_, *context.allocator);
  }

 private:
  template <class T>
  static std::string_view PatternOf() {
    return TextValue<T> ? "text" : TypeName<T>();
  }

  static kst_type Plain(kst_type_id id, int32_t width) {
    kst_type type = {};
    type.struct_size = sizeof type;
    type.id = id;
    type.width = width;
    return type;
  }

  template <class T>
  static kst_type TypeOf() {
    if (TextValue<T>) return Plain(KST_TYPE_UTF8, 0);
    if (BitValue<T>) return Plain(KST_TYPE_BOOL, 0);
    if (std::is_floating_point_v<T>) return Plain(KST_TYPE_FLOAT, sizeof(T));
    return Plain(TypeName<T>().starts_with("uint") ? KST_TYPE_UINT : KST_TYPE_INT, sizeof(T));
  }

  TypeList types_;
  kst_type result_ = {};
  kst_type partial_ = {};
};

template <class State, class Base, class... Parameters>
StructAggregate<State, std::remove_cvref_t<Parameters>...> AggregateWith(
    void (Base::*add)(Parameters...));

}  // namespace internal

// `pattern` replaces the one that the parameters of Add give, such as "(int64?, text?)". Several
// structs may have one kName, if their patterns differ.
template <class State>
void AddAggregate(PluginBuilder& plugin, std::string pattern = {}) {
  static_assert(std::is_trivially_copyable_v<State>, "a state is copied as bytes");
  using Kernel = decltype(internal::AggregateWith<State>(&State::Add));
  const std::string function = State::kName;
  if (function.empty() || (function[0] >= '0' && function[0] <= '9') ||
      function.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw Error(KST_INVALID, "the aggregate function \"" + function +
                                 "\" needs a name of lower-case letters, digits and underscores");
  }
  if (pattern.empty()) pattern = Kernel::Pattern();
  std::string name = function + pattern;
  std::erase_if(name, [](char c) { return c == '?' || c == ' ' || c == ')'; });
  std::ranges::replace_if(name, [](char c) { return c == '(' || c == ','; }, '_');
  plugin.Add<AggregateOperation<Kernel>>(
      {.name = std::move(name), .pattern = std::move(pattern), .options = "function"});
}

}  // namespace keyseat

#endif  // KEYSEAT_SDK_AGGREGATE_FUNCTION_HPP_
