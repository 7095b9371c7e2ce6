// The values that flags take. Given a wrong one, each parser throws std::invalid_argument with what
// it takes instead.
#ifndef KEYSEAT_HOSTS_CLI_FLAG_VALUES_H_
#define KEYSEAT_HOSTS_CLI_FLAG_VALUES_H_

#include <regex.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "hosts/cli/arguments.h"

namespace keyseat::cli {

// Splits at each `separator` that no backslash precedes, and keeps the backslashes.
inline Words Split(const std::string& text, char separator) {
  Words parts(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == separator) {
      parts.emplace_back();
      continue;
    }
    if (text[i] == '\\' && i + 1 < text.size()) parts.back() += text[i++];
    parts.back() += text[i];
  }
  return parts;
}

// As Split, but what is in parentheses stays whole. That is an expression, so it may have quoted
// parentheses, and its backslashes are plain.
inline Words SplitOutsideParentheses(const std::string& text, char separator) {
  Words parts(1);
  size_t depth = 0;
  char quote = '\0';
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote != '\0') {
      if (letter == quote) quote = '\0';
    } else if (letter == '(') {
      ++depth;
    } else if (depth != 0) {
      if (letter == ')') --depth;
      if (letter == '\'' || letter == '"') quote = letter;
    } else if (letter == separator) {
      parts.emplace_back();
      continue;
    } else if (letter == '\\' && i + 1 < text.size()) {
      parts.back() += text[i++];
    }
    parts.back() += text[i];
  }
  return parts;
}

inline std::string Unescape(const std::string& text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) ++i;
    plain += text[i];
  }
  return plain;
}

// K and KiB are 1024 bytes and KB is 1000, as in GNU tools. Returns 0 for an unknown unit.
inline double BytesInUnit(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t position = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (position == std::string_view::npos || !(rest.empty() || rest == "ib" || rest == "b"))
    return 0;
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(position + 1));
}

inline void SetMemoryLimit(const std::string& value, Arguments& arguments) {
  const std::string text = absl::AsciiStrToLower(value);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const double unit = BytesInUnit(text.substr(digits));
  double number = 0;
  if (unit == 0 || !absl::SimpleAtod(text.substr(0, digits), &number) || number * unit >= 0x1p64) {
    throw std::invalid_argument("a size such as 1000000, 512M or 1.5G");
  }
  arguments.context.memory_limit = static_cast<uint64_t>(number * unit);
  arguments.memory_limit = value;
}

// In the names of this and the next two, a backslash makes the character after it plain.
inline void AddNames(const char* flag, const std::string& text, ColumnNames& columns) {
  Words& names = columns.has_value() ? *columns : columns.emplace();
  for (const std::string& item : Split(text, ',')) {
    if (item.empty()) throw std::invalid_argument("names with commas between them");
    const std::string name = Unescape(item);
    if (std::ranges::count(names, name) != 0) {
      throw UsageError(absl::StrCat(flag, " names \"", name, "\" twice"));
    }
    names.push_back(name);
  }
}

inline void AddKeys(const std::string& text, std::array<Words, 2>& keys) {
  for (const std::string& item : Split(text, ',')) {
    const Words sides = Split(item, '=');
    if (sides.size() > 2 || sides.front().empty() || sides.back().empty()) {
      throw std::invalid_argument("LEFT=RIGHT or one name, with commas between keys");
    }
    keys[0].push_back(Unescape(sides.front()));
    keys[1].push_back(Unescape(sides.back()));
  }
}

inline void AddAggregates(const std::string& text,
                          std::vector<std::pair<std::string, std::string>>& aggregates) {
  for (const std::string& item : SplitOutsideParentheses(text, ',')) {
    Words sides = SplitOutsideParentheses(item, '=');
    for (std::string& side : sides) absl::StripAsciiWhitespace(&side);
    if (sides.size() > 2 || sides.front().empty() || sides.back().empty()) {
      throw std::invalid_argument("NAME=AGGREGATE or an aggregate, such as total=sum(x)");
    }
    aggregates.emplace_back(sides.size() == 2 ? Unescape(sides[0]) : sides[0], sides.back());
  }
}

inline void AddOption(const std::string& text,
                      std::vector<std::pair<std::string, std::string>>& options) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) throw std::invalid_argument("KEY=VALUE");
  options.emplace_back(text.substr(0, equals), text.substr(equals + 1));
}

inline void AddRanges(const std::string& text, std::vector<std::pair<uint32_t, uint32_t>>& ranges) {
  for (const std::string& item : Split(text, ',')) {
    const Words ends = Split(item, '-');
    auto& [first, last] = ranges.emplace_back();
    if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &first) ||
        !absl::SimpleAtoi(ends.back(), &last) || first > last) {
      throw std::invalid_argument("numbers or ranges such as 0,4-6");
    }
  }
}

inline void SetSizes(const std::string& text, std::vector<uint32_t>& sizes) {
  constexpr uint32_t kMostRows = 1 << 24;  // making a case's data takes some hundred bytes a row
  sizes.clear();
  for (std::string item : Split(text, ',')) {
    const uint32_t unit = item.ends_with('k') ? 1000 : (item.ends_with('M') ? 1'000'000 : 1);
    if (unit != 1) item.pop_back();
    uint32_t size = 0;
    if (!absl::SimpleAtoi(item, &size) || size == 0 || size > kMostRows / unit) {
      throw std::invalid_argument(
          absl::StrCat("numbers of rows up to ", kMostRows, ", as in 2048,100k,1M"));
    }
    sizes.push_back(size * unit);
  }
}

// POSIX's matcher, since std::regex overflows the stack on a long name.
inline void SetPattern(const std::string& text, std::function<bool(const std::string&)>& matches) {
  auto compiled = std::make_unique<regex_t>();
  if (const int code = regcomp(compiled.get(), text.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 200> fault = {};
    regerror(code, compiled.get(), fault.data(), fault.size());
    throw std::invalid_argument(absl::StrCat("a regular expression (", fault.data(), ")"));
  }
  const std::shared_ptr<regex_t> pattern(compiled.release(), [](regex_t* done) {
    regfree(done);
    delete done;
  });
  matches = [pattern](const std::string& name) {
    return regexec(pattern.get(), name.c_str(), 0, nullptr, 0) == 0;
  };
}

}  // namespace keyseat::cli

#endif  // KEYSEAT_HOSTS_CLI_FLAG_VALUES_H_
