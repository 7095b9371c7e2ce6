#include "lib/parquet/selection.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "lib/expr/conditions.h"
#include "lib/parquet/codes.h"
#include "lib/parquet/pruning.h"
#include "lib/parquet/pruning_tree.h"
#include "lib/parquet/widen.h"
#include "lib/runtime/context.h"
#include "lib/types/names.h"
#include "lib/types/text.h"

namespace keyseat::lib::parquet {
namespace {

TypeChoices ChooseTypes(const kst_parquet_options& options) {
  if (options.strings < KST_STRINGS_VIEW || options.strings > KST_STRINGS_DICTIONARY) {
    throw Invalid("`strings` is ", options.strings, ", which is no kst_string_layout");
  }
  if (options.int96_unit == nullptr) return {options.strings, std::nullopt};
  if (const auto unit = FindUnit(options.int96_unit)) return {options.strings, unit};
  throw Invalid("`int96_unit` is \"", options.int96_unit, "\"; it must be s, ms, us or ns");
}

uint32_t BatchRows(uint32_t given, const DatasetSchema& schema, kst_device device) {
  // Rows of no columns cost nothing, and no page vouches for their number.
  if (given == 0 && schema.signature->n_children == 0) return UINT32_MAX;
  if (given == 0) return device == KST_DEVICE_CPU ? kDefaultBatchRows : kDefaultGpuBatchRows;
  // So many copies of a folder's name, of at most 255 bytes, fit 32-bit offsets.
  constexpr uint32_t kMostRepeats = 1 << 23;
  const auto is_from_folder = [](const FolderColumn* folder) { return folder != nullptr; };
  return std::ranges::any_of(schema.folders, is_from_folder) ? std::min(given, kMostRepeats)
                                                             : given;
}

TypePtr AsDecimal64(kst_type decimal) {
  decimal.width = sizeof(int64_t);
  return MakeType(decimal);
}

}  // namespace

Selection::Selection(std::shared_ptr<const Registry> registry,
                     std::shared_ptr<const Dataset> dataset, const kst_context& context,
                     const kst_parquet_options* given, kst_device device)
    : dataset_(std::move(dataset)) {
  const kst_parquet_options options = ReadSized(given, "kst_parquet_options");
  choice_ = Choice::From(options.choice);
  common_.kernels = std::make_shared<Kernels>(std::move(registry), choice_, device);
  choices_ = ChooseTypes(options);
  schema_ = DatasetSchema::Make(*dataset_, context, options, choices_);
  common_.signature = schema_.signature;
  common_.device = device;
  if (options.where != nullptr) AddCondition(context, options);
  common_.batch_rows = BatchRows(options.batch_rows, schema_, device);
  common_.verify_checksums = options.skip_checksums == 0;
  ChooseParts(options);
  if (options.where != nullptr) SkipFiles(context, options);
}

void Selection::AddCondition(const kst_context& context, kst_parquet_options options) {
  where_ = options.where->node;
  std::vector<TypePtr> types = ChildrenOf(schema_.signature);
  if (options.columns != nullptr) {
    std::vector<const char*> names(options.columns, options.columns + options.n_columns);
    for (const std::string_view name : ColumnsOf(*where_)) {
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is a whole string
      if (std::ranges::find(names, name) == names.end()) names.push_back(name.data());
    }
    if (names.size() != options.n_columns) {
      options.columns = names.data();
      options.n_columns = names.size();
      schema_ = DatasetSchema::Make(*dataset_, context, options, choices_);
      types = ChildrenOf(schema_.signature);
    }
    // A column that is asked for twice is not ambiguous.
    std::set<std::string_view> seen;
    for (size_t i = 0; i < names.size(); ++i) {
      if (!seen.insert(names[i]).second) types[i] = Renamed(types[i], "");
    }
  }
  for (TypePtr& type : types) {
    // An expression refuses extension types, but a UUID's bytes have the order of its statistics.
    if (std::string_view(type->extension_name) != "arrow.uuid") continue;
    kst_type bytes = Storage(*type);
    bytes.name = type->name;
    bytes.flags = type->flags;
    type = MakeType(bytes);
  }
  const TypePtr tested = UseDecimal64(MakeSignature(std::move(types)), [&](size_t column) {
    return column >= signature()->n_children;
  });
  common_.condition = std::make_shared<Condition>(common_.kernels->registry(),
                                                  PushedFilters{{where_}, {}}, tested, choice_);
}

TypePtr Selection::CodesType(const kst_context& context, size_t column) const {
  // Enough that an empty or unusual file does not decide.
  constexpr size_t kMostSampledParts = 4;
  const kst_type& type = *signature()->children[column];
  if (device() != KST_DEVICE_CPU || !IsBytes(type)) return nullptr;
  const size_t n_samples = std::min(parts_.size(), kMostSampledParts);
  uint64_t n_rows = 0;
  uint64_t n_coded_rows = 0;
  for (size_t i = 0; i < n_samples; ++i) {
    const Part& part = parts_[i * parts_.size() / n_samples];
    ReadPlan plan;
    plan.file = dataset_->OpenMember(context, part.member);
    const Column sample = ColumnFor(column, part.member, plan);
    n_rows += part.n_rows;
    for (const uint32_t group : part.row_groups) {
      if (HasCheapCodes(plan, sample, group)) n_coded_rows += plan.file->RowsOf(group);
    }
  }
  if (2 * n_coded_rows <= n_rows) return nullptr;
  return DictionaryType(type, SimpleType(type.id, 0, "", type.flags & KST_NULLABLE));
}

TypePtr Selection::Decimal64Type(size_t column) const {
  constexpr int32_t kMostDigits = 18;
  const kst_type& type = *schema_.signature->children[column];
  if (device() != KST_DEVICE_CPU || type.id != KST_TYPE_DECIMAL || type.width <= 8 ||
      type.precision > kMostDigits || schema_.fields.size() != 1) {
    return nullptr;
  }
  const std::optional<size_t> place = schema_.fields.begin()->second[column];
  if (!place) return nullptr;
  const SchemaNode& node = dataset_->first().fields[*place].node();
  const bool fits = node.physical == Physical::kFixedLength ? node.type_length <= 8
                                                            : node.physical != Physical::kByteArray;
  return fits ? AsDecimal64(type) : nullptr;
}

// Changes the schema's columns that are allowed and have a Decimal64Type. Returns `tested`, which
// is a condition's signature of the same columns, with the same change.
TypePtr Selection::UseDecimal64(const TypePtr& tested, absl::FunctionRef<bool(size_t)> is_allowed) {
  std::vector<TypePtr> read_types = ChildrenOf(schema_.signature);
  std::vector<TypePtr> tested_types = ChildrenOf(tested);
  for (size_t i = 0; i < read_types.size(); ++i) {
    if (!is_allowed(i) || Decimal64Type(i) == nullptr) continue;
    read_types[i] = AsDecimal64(*read_types[i]);
    tested_types[i] = AsDecimal64(*tested_types[i]);
  }
  schema_.signature = MakeSignature(std::move(read_types));
  return MakeSignature(std::move(tested_types));
}

void Selection::Narrow(std::span<const size_t> columns, PushedFilters filters,
                       const std::map<size_t, TypePtr>& read_as) {
  if (columns.size() == signature()->n_children && filters.conditions.empty() &&
      filters.keys.empty() && read_as.empty()) {
    return;
  }
  if (where_ != nullptr) filters.conditions.insert(filters.conditions.begin(), where_);
  const TypePtr tested = where_ == nullptr ? schema_.signature : condition()->signature;
  std::vector<size_t> kept(columns.begin(), columns.end());
  const auto place_of = [&](size_t column) -> size_t {
    const size_t place = std::ranges::find(kept, column) - kept.begin();
    if (place == kept.size()) kept.push_back(column);
    return place;
  };
  for (const ExprPtr& expr : filters.conditions)
    std::ranges::for_each(PlacesOf(*expr, *tested), place_of);
  for (KeyFilter& keys : filters.keys) {
    for (size_t& column : keys.columns) column = place_of(column);
  }
  schema_ = schema_.Select(kept);
  // A join wants its keys, so only expressions read the columns that are not returned.
  const TypePtr narrowed = UseDecimal64(SelectColumns(tested, kept), [&](size_t place) {
    return place >= columns.size() || read_as.contains(columns[place]);
  });
  if (!filters.conditions.empty() || !filters.keys.empty()) {
    common_.condition =
        std::make_shared<Condition>(common_.kernels->registry(), filters, narrowed, choice_);
  }
  std::vector<TypePtr> returned;
  for (size_t place = 0; place < columns.size(); ++place) {
    const auto other = read_as.find(columns[place]);
    returned.push_back(other == read_as.end() ? ChildOf(signature(), columns[place])
                                              : other->second);
    if (other != read_as.end() && other->second->id == KST_TYPE_DICTIONARY) {
      codes_types_[place] = other->second;
    }
  }
  common_.signature = MakeSignature(std::move(returned));
}

void Selection::ChooseParts(const kst_parquet_options& options) {
  const auto& members = dataset_->members();
  const bool all = options.row_groups == nullptr;
  if (all && options.n_row_groups != 0) {
    throw Invalid("`row_groups` is NULL, but `n_row_groups` is not 0");
  }
  for (uint64_t i = 0; i < (all ? dataset_->n_row_groups() : options.n_row_groups); ++i) {
    const uint64_t group = all ? i : options.row_groups[i];
    if (group >= dataset_->n_row_groups()) {
      throw Invalid(members[0].name, ": there is no row group ", group, "; the ",
                    members.size() == 1 ? "file has " : Cat(members.size(), " files have "),
                    dataset_->n_row_groups());
    }
    const size_t member = dataset_->MemberOf(group);
    if (parts_.empty() || parts_.back().member != member) parts_.push_back({member, {}, 0});
    const auto number = static_cast<uint32_t>(group - members[member].first_group);
    parts_.back().row_groups.push_back(number);
    parts_.back().n_rows += members[member].group_rows[number];
  }
}

void Selection::SkipFiles(const kst_context& context, const kst_parquet_options& options) {
  const std::vector<bool> is_needed =
      dataset_->NeededMembers(common_.kernels->registry(), context, options);
  std::map<size_t, uint64_t> rows;  // by member, since `row_groups` may return to a file
  for (const Part& part : parts_) {
    if (!is_needed[part.member]) rows[part.member] += part.n_rows;
  }
  std::erase_if(parts_, [&](const Part& part) { return !is_needed[part.member]; });
  if (options.row_groups == nullptr) skipped_files_.resize(dataset_->n_unopened_files());
  for (const auto& [member, n_rows] : rows) skipped_files_.push_back(n_rows);
}

void Selection::UseCachedStatistics(const kst_context& context) {
  if (condition() == nullptr || dataset_->members().size() == 1 ||
      !dataset_->statistics().StartRead())
    return;
  for (const ColumnCondition* leaf : condition()->pruning->leaves) {
    const kst_type& column = *schema_.signature->children[leaf->column()];
    cached_columns_[leaf->column()] = Cat(FormatType(column), "\n", column.name);
  }
  std::erase_if(parts_, [&](const Part& part) {
    if (!IsRuledOut(part)) return false;
    for (const uint32_t group : part.row_groups) {
      const uint32_t n_rows = dataset_->members()[part.member].group_rows[group];
      if (n_rows != 0) RecordSkip(context, "statistics", n_rows);
    }
    return true;
  });
}

bool Selection::IsRuledOut(const Part& part) const {
  std::map<size_t, StatisticsCache::Entry> known;
  for (const auto& [column, name] : cached_columns_) {
    known[column] = dataset_->statistics().Find({part.member, name});
    if (known[column] == nullptr) return false;
  }
  return std::ranges::none_of(part.row_groups, [&](uint32_t group) {
    return MayBeTrue(condition()->pruning->root.Evaluate(
        [&](const ColumnCondition& leaf) { return leaf.Decide((*known[leaf.column()])[group]); }));
  });
}

void Selection::CacheStatistics(const ReadPlan& plan, size_t member) const {
  for (const auto& [column, name] : cached_columns_) {
    if (dataset_->statistics().Find({member, name}) != nullptr) continue;
    auto groups = std::make_shared<std::vector<ValueStatistics>>();
    for (uint32_t group = 0; group < plan.file->footer.row_groups.size(); ++group) {
      groups->push_back(StatisticsOf(plan, plan.columns[column], group));
    }
    dataset_->statistics().Add({member, name}, std::move(groups));
  }
}

Column Selection::ColumnFor(size_t index, size_t member, ReadPlan& plan) const {
  const TypePtr type = ChildOf(schema_.signature, index);
  if (const auto place = schema_.fields.at(dataset_->members()[member].schema)[index]) {
    const Field& field = plan.file->fields[*place];
    Column column = MakeColumn(*plan.file, field, choices_, plan.leaves);
    if (schema_.fields.size() > 1 || schema_.folders[index] != nullptr ||
        type->width != column.type->width) {
      ReadAs(type, column, plan.leaves);
    }
    return column;
  }
  const FolderColumn* folder = schema_.folders[index];
  std::optional<std::string> value;
  if (folder != nullptr && folder->values.contains(member)) value = folder->values.at(member);
  if (value) value = WidenValue(*folder->type, *type, *std::move(value));
  return ConstantColumn(type, std::move(value));
}

ReadPlan Selection::PlanFor(const kst_context& context, const Part& part) const {
  ReadPlan plan = common_;
  plan.file = dataset_->OpenMember(context, part.member);
  plan.columns.reserve(schema_.signature->n_children);
  for (size_t i = 0; i < schema_.signature->n_children; ++i) {
    plan.columns.push_back(ColumnFor(i, part.member, plan));
  }
  for (const auto& [column, type] : codes_types_) plan.columns[column].codes_type = type;
  for (const uint32_t group : part.row_groups) {
    if (plan.file->RowsOf(group) != 0) plan.row_groups.push_back(group);
  }
  CacheStatistics(plan, part.member);
  return plan;
}

}  // namespace keyseat::lib::parquet
