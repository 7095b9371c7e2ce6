#include "hosts/cases/harness/candidates.h"

#include <array>
#include <cctype>
#include <random>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "hosts/samples/failures.h"
#include "hosts/samples/simd_targets.h"
#include "keyseat/abi/conformance.h"

namespace keyseat::cases {
namespace {

using ColumnTypes = std::vector<std::string>;

constexpr std::array<std::string_view, 4> kTuningKeys = {"simd", "collide", "fused", "cluster"};

// How many rows of mixed types a pattern of several columns gets.
constexpr size_t kMixes = 32;

struct Shape {
  std::vector<ColumnTypes> inputs;
  bool all_options = true;  // else a few, in turn, since such shapes are many
};

// One column of a pattern.
struct ColumnChoices {
  std::vector<std::string> types;  // without a `?`, the most typical first
  bool nullable = false;
  bool repeats = false;
};
using GroupChoices = std::vector<ColumnChoices>;

bool IsType(const std::string& text) {
  return samples::ErrorFrom([&] { TypeOf(text); }).code() == KST_OK;
}

// Spells out the types that match a pattern; a class stands for those of `known` that it covers.
// The registry has checked the syntax, so this only has to find its way through it.
class PatternReader {
 public:
  PatternReader(std::string_view text, const std::vector<std::string>& known)
      : rest_(text), known_(known) {}

  std::vector<GroupChoices> Groups() {
    std::vector<GroupChoices> groups;
    while (Take("(")) groups.push_back(Fields(")"));
    return groups;
  }

 private:
  bool Take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n\v\f\r"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  // Keeps any quotes.
  std::string WordOrQuoted() {
    const bool quoted = Take("\"");
    const auto belongs = [&](unsigned char c) {
      return quoted ? c != '"' : std::isalnum(c) != 0 || c == '_' || c == '-';
    };
    size_t size = 0;
    while (size < rest_.size() && belongs(rest_[size])) size += rest_[size] == '\\' ? 2 : 1;
    const std::string word(rest_.substr(0, size));
    rest_.remove_prefix(word.size());
    return quoted && Take("\"") ? '"' + word + '"' : word;
  }

  GroupChoices Fields(std::string_view closer) {
    GroupChoices fields;
    if (Take(closer)) return fields;
    do {
      fields.push_back(Field());
    } while (Take(","));
    Take(closer);
    return fields;
  }

  std::string Parameters() {
    std::string text;
    while (Take(text.empty() ? "(" : ",")) text += (text.empty() ? "(" : ", ") + WordOrQuoted();
    return !text.empty() && Take(")") ? text + ")" : text;
  }

  ColumnChoices Field() {
    std::string word = WordOrQuoted();
    if (Take(":")) word = WordOrQuoted();
    ColumnChoices column;
    if (Take("<")) {
      const GroupChoices children = Fields(">");
      column.types = Nested(word, children, Parameters());
    } else if (const std::string exact = word + Parameters(); IsType(exact)) {
      column.types = {exact};
    } else {
      for (const std::string& type : known_) {
        if (samples::ClassCovers(word, type)) column.types.push_back(type);
      }
    }
    column.nullable = Take("?");
    column.repeats = Take("...");
    return column;
  }

  // Each child's choices come up at least once, with and without nulls where it allows them.
  static std::vector<std::string> Nested(const std::string& word, const GroupChoices& children,
                                         const std::string& parameters) {
    size_t n = 2;
    for (const ColumnChoices& child : children) {
      if (child.types.empty()) return {};
      n = std::max(n, 2 * child.types.size());
    }
    std::vector<std::string> types;
    for (size_t i = 0; i < n; ++i) {
      const size_t extra = !children.empty() && children.back().repeats ? i % 3 : 0;
      std::string text = word + "<";
      for (size_t c = 0; c < children.size() + extra; ++c) {
        const ColumnChoices& child = children[std::min(c, children.size() - 1)];
        text += (c == 0 ? "" : ", ") + child.types[((i / 2) + c) % child.types.size()];
        if (child.nullable && i % 2 == 1 && word != "extension") text += '?';
      }
      text += ">" + parameters;
      if (IsType(text) && std::ranges::count(types, text) == 0) types.push_back(text);
    }
    return types;
  }

  std::string_view rest_;
  const std::vector<std::string>& known_;
};

// The representatives, and each extension type that a loaded plugin can make samples of.
std::vector<std::string> KnownTypes(const Registry& registry) {
  std::vector<std::string> known = samples::RepresentativeTypes();
  for (const LoadedPlugin& plugin : registry.Plugins()) {
    for (const std::string& type : SampledTypes(plugin)) {
      known.insert(known.end(), {type, "list<" + type + "?>"});
    }
  }
  return known;
}

// Null if the group cannot have so many columns.
const ColumnChoices* ColumnAt(const GroupChoices& group, size_t index) {
  if (index < group.size()) return &group[index];
  return !group.empty() && group.back().repeats ? &group.back() : nullptr;
}

bool Allows(const GroupChoices& group, size_t n_columns) {
  return n_columns >= group.size() && ColumnAt(group, n_columns - 1) != nullptr;
}

std::string Spelt(const ColumnChoices& column, const std::string& type, bool nullable) {
  return column.nullable && (nullable || type == "null") ? type + "?" : type;
}

// Every choice of every column comes up, with and without nulls. Then come mixes.
std::vector<ColumnTypes> RowsOf(const GroupChoices& group) {
  size_t n_choices = 1;
  for (const ColumnChoices& column : group) n_choices = std::max(n_choices, column.types.size());
  std::vector<ColumnTypes> rows(2 * n_choices);
  for (size_t i = 0; i < rows.size(); ++i) {
    for (const ColumnChoices& column : group) {
      rows[i].push_back(Spelt(column, column.types[(i / 2) % column.types.size()], i % 2 == 1));
    }
  }
  if (ColumnAt(group, 1) == nullptr) return rows;
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same list on every call
  for (size_t i = 0; i < kMixes; ++i) {
    const size_t extra = !group.back().repeats ? 0 : (i % 8 == 7 ? 4 : 1 + (i % 4 / 3));
    ColumnTypes& row = rows.emplace_back();
    for (size_t c = 0; c < group.size() + extra; ++c) {
      const ColumnChoices& column = *ColumnAt(group, c);
      const size_t typical = std::min(column.types.size(), 2 + (2 * i));
      const std::string& type = column.types[random() % typical];
      row.push_back(Spelt(column, type, i > 0 && random() % 2 == 0));
    }
  }
  return rows;
}

enum class Kinds : uint8_t { kSame, kMixed };
enum class Nullability : uint8_t { kSame, kOpposite };

// The other side of a comparison with `left`. Turn 0 has the same types where it can, and each
// later turn others that compare with them. Empty once every column has run out of those.
ColumnTypes PartnerOf(const ColumnTypes& left, const GroupChoices& group, size_t turn, Kinds kinds,
                      Nullability nullability) {
  if (left.empty() || !Allows(group, left.size())) return {};
  ColumnTypes right;
  bool is_new = false;
  for (const std::string& text : left) {
    const ColumnChoices& column = *ColumnAt(group, right.size());
    const std::string family = samples::FamilyOf(TypeOf(text));
    ColumnTypes kin;
    for (const std::string& type : column.types) {
      if (samples::FamilyOf(TypeOf(type)) == family ||
          (kinds == Kinds::kMixed && samples::AreMixedKinds(TypeOf(text), TypeOf(type)))) {
        kin.insert(text == type || text == type + "?" ? kin.begin() : kin.end(), type);
      }
    }
    if (text == "null?") kin.push_back(column.types[0]);
    if (kin.empty()) return {};
    is_new |= turn < kin.size();
    right.push_back(Spelt(column, kin[turn % kin.size()],
                          text.ends_with('?') == (nullability == Nullability::kSame)));
  }
  return is_new ? right : ColumnTypes();
}

std::vector<Shape> TwoSidedShapes(const GroupChoices& left, const GroupChoices& right,
                                  Kinds kinds) {
  std::vector<Shape> shapes;
  std::vector<Shape> crossed;
  const std::vector<ColumnTypes> rows = RowsOf(left);
  for (size_t i = 0; i < rows.size(); ++i) {
    // Rows come with and without nulls, so each type gets all four pairs of nullabilities.
    for (const Nullability nullability : {Nullability::kSame, Nullability::kOpposite}) {
      const ColumnTypes partner = PartnerOf(rows[i], right, 0, kinds, nullability);
      if (!partner.empty()) shapes.push_back({{rows[i], partner}});
    }
    for (size_t turn = 1; turn < (rows[i].size() == 1 ? SIZE_MAX : 2); ++turn) {
      const ColumnTypes partner = PartnerOf(
          rows[i], right, turn, kinds, turn % 3 == 2 ? Nullability::kOpposite : Nullability::kSame);
      if (partner.empty()) break;
      // Neighbouring rows differ in nulls alone, so they share out the other types.
      if ((turn + i) % 2 == 0) crossed.push_back({{rows[i], partner}, false});
    }
  }
  shapes.insert(shapes.end(), crossed.begin(), crossed.end());
  return shapes;
}

std::vector<Shape> OperandShapes(const GroupChoices& group) {
  std::vector<Shape> shapes;
  std::vector<Shape> crossed;
  if (Allows(group, 2)) {
    const ColumnChoices& left = *ColumnAt(group, 0);
    const ColumnChoices& right = *ColumnAt(group, 1);
    const bool are_few = left.types.size() * right.types.size() <= kMixes;
    for (const std::string& a : left.types) {
      for (const std::string& b : right.types) {
        if (a == b || are_few) {
          for (const bool nulls : {false, true}) {
            shapes.push_back({{{Spelt(left, a, nulls), Spelt(right, b, nulls)}}});
          }
        } else {
          const size_t turn = crossed.size();
          crossed.push_back(
              {{{Spelt(left, a, turn % 2 == 0), Spelt(right, b, turn % 3 == 0)}}, false});
        }
      }
    }
  }
  if (Allows(group, 3)) {
    const auto add = [&](ColumnTypes row) {
      for (size_t c = 0; c < row.size(); ++c) {
        const ColumnChoices& column = *ColumnAt(group, c);
        if (std::ranges::count(column.types, row[c]) == 0) return;
        row[c] = Spelt(column, row[c], true);
      }
      shapes.push_back({{row}});
    };
    for (const std::string& type : ColumnAt(group, 1)->types) add({"bool", type, type});  // case
    for (const std::string& type : ColumnAt(group, 0)->types)
      add({type, "int32", "int8"});  // substring
  }
  if (Allows(group, 1)) {
    for (const ColumnTypes& row : RowsOf(group)) shapes.push_back({{row}, row.size() == 1});
  }
  shapes.insert(shapes.end(), crossed.begin(), crossed.end());
  return shapes;
}

std::vector<Shape> ShapesOf(const Registry& registry, const kst_kernel_descriptor& kernel,
                            const Operation& operation) {
  std::vector<GroupChoices> groups = PatternReader(kernel.pattern, KnownTypes(registry)).Groups();
  for (const GroupChoices& group : groups) {
    for (const ColumnChoices& column : group) {
      if (column.types.empty()) return {};
    }
  }
  const kst_operation_descriptor& described = DescriptorOf(registry, kernel.operation);
  if ((described.flags & KST_OPERATION_COMPARES) != 0) {
    return TwoSidedShapes(groups.front(), groups.back(),
                          Lists(kernel, "mixed_kinds") ? Kinds::kMixed : Kinds::kSame);
  }
  if (operation.has_operands) return OperandShapes(groups.front());
  while (groups.size() < described.n_inputs) groups.push_back(groups[0]);  // one stands for all
  std::vector<Shape> shapes;
  const std::vector<ColumnTypes> first = RowsOf(groups.front());
  // A table operation may have many options, so its many types share them out.
  const bool all_options = &operation != &kTableCases || first.size() <= kMixes;
  shapes.reserve(first.size());
  for (const ColumnTypes& row : first) shapes.push_back({{row}, all_options || shapes.size() < 2});
  for (size_t input = 1; input < groups.size(); ++input) {
    const std::vector<ColumnTypes> rows = RowsOf(groups[input]);
    for (size_t i = 0; i < shapes.size(); ++i) shapes[i].inputs.push_back(rows[i % rows.size()]);
  }
  return shapes;
}

// The values to try. An empty one leaves the option out.
std::vector<std::string> ValuesFor(const kst_option_descriptor& option, size_t n_columns) {
  std::vector<std::string> values;
  if (option.examples != nullptr) {
    values = absl::StrSplit(option.examples, ' ', absl::SkipEmpty());
  } else if (option.kind == KST_OPTION_COUNT) {
    values = {"10"};
  } else if (option.kind != KST_OPTION_TEXT) {
    std::string flags(option.kind == KST_OPTION_FLAG ? 1 : n_columns, '1');
    values = {flags};
    for (size_t c = 0; c < flags.size(); c += 2) flags[c] = '0';
    if (flags.size() > 1 || option.required != 0) values.push_back(flags);
  }
  if (option.required == 0) values.insert(values.begin(), "");
  return values;
}

std::vector<Options> OptionSets(const Registry& registry, const kst_kernel_descriptor& kernel,
                                const Operation& operation, TypeList columns) {
  std::vector<Options> sets(1);
  const kst_operation_descriptor& described = DescriptorOf(registry, kernel.operation);
  if (columns.empty() && described.inputs[0] != KST_INPUT_ANY) return sets;
  if (operation.option_sets != nullptr) return operation.option_sets(columns);
  std::vector<Options> more;
  std::set<std::string_view> set_elsewhere(kTuningKeys.begin(), kTuningKeys.end());
  more.reserve(operation.more_options.size());
  for (const char* text : operation.more_options) more.push_back(Combinations(text)[0]);
  for (const Options& options : more) {
    for (const auto& option : options) set_elsewhere.insert(option.first);
  }
  const std::string name = kernel.name;
  for (size_t end = 1; end <= name.size() && operation.function_option != nullptr; ++end) {
    if (end < name.size() && name[end] != '_') continue;
    more.push_back({{operation.function_option, name.substr(0, end)}});
  }
  for (const kst_option_descriptor& option : std::span(described.options, described.n_options)) {
    if (!Lists(kernel, option.key) || set_elsewhere.contains(option.key)) continue;
    sets = Times(sets, option.key, ValuesFor(option, columns.size()));
  }
  for (const kst_option_descriptor& option : std::span(described.options, described.n_options)) {
    if (&operation != &kTableCases || option.kind != KST_OPTION_COUNT || sets.empty()) continue;
    Options others = sets[0];
    std::erase_if(others, [&](const auto& given) { return given.first == option.key; });
    for (Options& edge : Times({others}, option.key, {"0", "1"})) more.push_back(std::move(edge));
  }
  const auto is_listed = [&](const auto& option) { return Lists(kernel, option.first); };
  for (const Options& options : more) {
    if (std::ranges::all_of(options, is_listed) && std::ranges::count(sets, options) == 0)
      sets.push_back(options);
  }
  return sets;
}

}  // namespace

bool Lists(const kst_kernel_descriptor& kernel, const std::string& key) {
  return kernel.options != nullptr &&
         (" " + std::string(kernel.options) + " ").find(" " + key + " ") != std::string::npos;
}

std::vector<Request> CandidatesFor(const Registry& registry, const kst_kernel_descriptor& kernel,
                                   const Operation& operation) {
  std::vector<Request> requests;
  std::set<std::vector<std::string>> seen;
  for (const Shape& shape : ShapesOf(registry, kernel, operation)) {
    std::vector<std::string> signatures;
    signatures.reserve(shape.inputs.size());
    for (const ColumnTypes& input : shape.inputs)
      signatures.push_back("(" + absl::StrJoin(input, ", ") + ")");
    if (!seen.insert(signatures).second) continue;
    const std::vector<Options> sets =
        OptionSets(registry, kernel, operation, Children(TypeOf(signatures[0])));
    const size_t stride = shape.all_options ? 1 : std::min<size_t>(sets.size(), 5);
    for (size_t i = 0; i < sets.size(); ++i) {
      if ((i + seen.size()) % stride == 0)
        requests.push_back({kernel.operation, signatures, sets[i]});
    }
  }
  return requests;
}

std::vector<Options> ExampleOptions(const kst_operation_descriptor& operation, size_t n_columns) {
  std::vector<Options> sets(1);
  for (const kst_option_descriptor& option : std::span(operation.options, operation.n_options)) {
    if (option.required != 0 || option.examples != nullptr) {
      sets = Times(sets, option.key, ValuesFor(option, n_columns));
    }
  }
  return sets;
}

Options TuningsOf(const kst_kernel_descriptor& kernel) {
  Options tunings;
  for (const std::string_view key : kTuningKeys) {
    if (!Lists(kernel, std::string(key))) continue;
    for (const std::string& value :
         key == "simd" ? samples::SimdTargets() : std::vector<std::string>{"1"}) {
      tunings.emplace_back(key, value);
    }
  }
  return tunings;
}

Request WithoutTuning(Request request) {
  std::erase_if(request.options, [](const auto& option) {
    return std::ranges::count(kTuningKeys, option.first) != 0;
  });
  return request;
}

std::vector<std::string> SampledTypes(const LoadedPlugin& plugin) {
  std::vector<std::string> types;
  for (const kst_kernel_descriptor* kernel : plugin.kernels()) {
    if (kernel->operation != std::string_view(KST_OP_SAMPLE)) continue;
    for (const GroupChoices& group :
         PatternReader(kernel->pattern, samples::RepresentativeTypes()).Groups()) {
      if (group.size() == 1 && !group[0].types.empty()) types.push_back(group[0].types[0]);
    }
  }
  return types;
}

}  // namespace keyseat::cases
