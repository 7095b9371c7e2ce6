// Picks a command, runs it, and turns what it throws into an exit status.
#include <iostream>

#include "hosts/cli/command.h"
#include "hosts/cli/output_file.h"
#include "hosts/cli/signals.h"
#include "hosts/cli/terminal.h"

namespace keyseat::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

// Only the lists, since CLI11's newer releases reflow the examples in a footer.
class ListFormatter : public CLI::Formatter {
 public:
  ListFormatter() { column_width(26); }

  std::string Format(const Command& command) const {
    return make_subcommands(&command, CLI::AppFormatMode::Normal) +
           make_groups(&command, CLI::AppFormatMode::Normal);
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_items_expected_max() == 0 ? "" : " " + option->get_type_name();
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    const bool repeats = option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll;
    return option->get_description() + (repeats ? " (repeatable)" : "");
  }
};

std::string CommandHelp(const Command& command) {
  const Usage& usage = command.usage;
  return absl::StrCat("Usage: keyseat ", usage.name, *usage.operands == '\0' ? "" : " ",
                      usage.operands, " [FLAGS]\n\n", usage.description,
                      ListFormatter().Format(command), "\nExamples:\n", usage.examples);
}

std::string ProgramHelp(const std::list<Command>& commands, Arguments& arguments) {
  Command program(
      {.name = "COMMAND",
       .summary = "",
       .operands = "[OPERANDS]",
       .description = "Reads, joins, groups and hashes Parquet files through Keyseat's plugins.\n",
       .examples =
           "  keyseat scan orders.parquet\n"
           "  keyseat join lineitem.parquet orders.parquet --on l_orderkey=o_orderkey --count\n"
           "  keyseat group orders.parquet --by o_orderstatus --agg 'total=sum(o_totalprice)'\n\n"
           "`keyseat COMMAND --help` has each command's own flags. The exit status is 0 on\n"
           "success, 1 if the work failed and 2 if the command line is wrong.\n"});
  for (const Command& command : commands) {
    program.add_subcommand(command.usage.name, command.usage.summary)->group("Commands");
  }
  AddCommonFlags(program, arguments);
  return CommandHelp(program);
}

Command& FindCommand(std::list<Command>& commands, const std::string& name) {
  Words names;
  for (Command& command : commands) {
    if (name == command.usage.name) return command;
    names.emplace_back(command.usage.name);
  }
  throw UsageError(absl::StrCat("unknown command \"", name, "\"; the commands are ",
                                absl::StrJoin(names, ", ")));
}

// In any command, since a flag may come before its own.
const CLI::Option& FindFlag(const std::list<Command>& commands, const std::string& name) {
  std::string hint;
  for (const Command& command : commands) {
    for (const CLI::Option* option : command.get_options()) {
      if (option->check_name(name)) return *option;
      const std::string known = option->get_name();
      if (hint.empty() && (known.starts_with(name) || name.starts_with(known)))
        hint = "; did you mean " + known + "?";
    }
  }
  throw UsageError(absl::StrCat("unknown flag ", name, hint));
}

// The words, sorted. CLI11 gets only the flags: it would read the glob [ab] as a list, and take the
// next word as the value of "--flag=".
struct SortedWords {
  Command* command = nullptr;
  Words flags;  // with their values
  Words names;  // of the flags
};

// Takes the command out of `words`. Flags may come anywhere, and all words after "--" are operands.
SortedWords SortWords(Words& words, std::list<Command>& commands, Arguments& arguments) {
  SortedWords sorted;
  bool flags_ended = false;
  for (size_t i = 0; i < words.size(); ++i) {
    if (sorted.command == nullptr && words[i] == "help") words[i] = "--help";
    const std::string word = words[i];
    if (!flags_ended && word == "--") {
      flags_ended = true;
    } else if (!flags_ended && word.size() > 1 && word[0] == '-') {
      const std::string name = word.substr(0, word[1] == '-' ? word.find('=') : 2);
      const CLI::Option& option = FindFlag(commands, name);
      sorted.names.push_back(name == "-h" ? "--help" : name);
      const bool is_joined = word != name;
      if (option.get_items_expected_max() == 0 || (!is_joined && i + 1 == words.size())) {
        sorted.flags.push_back(word);
        continue;
      }
      const std::string value =
          is_joined ? word.substr(name.size() + (word[name.size()] == '=' ? 1 : 0)) : words[++i];
      // Else `-o --count` would write a file of that name.
      if (value.empty() || (!is_joined && value.starts_with("--"))) {
        const CLI::Option* own =
            sorted.command == nullptr ? nullptr : sorted.command->get_option_no_throw(name);
        throw UsageError((own == nullptr ? name : own->get_name()) +
                         " needs a value: " + option.get_type_name());
      }
      sorted.flags.insert(sorted.flags.end(), {name, value});
    } else if (sorted.command == nullptr) {
      sorted.command = &FindCommand(commands, word);
      arguments.command = word;
      words.erase(words.begin() + static_cast<ptrdiff_t>(i--));
    } else {
      arguments.operands.push_back(word);
    }
  }
  return sorted;
}

void ParseFlags(const SortedWords& sorted, const Words& operands) {
  if (sorted.command == nullptr) throw UsageError("no command given");
  const Usage& usage = sorted.command->usage;
  for (const std::string& name : sorted.names) {
    if (sorted.command->get_option_no_throw(name) != nullptr) continue;
    throw UsageError(absl::StrCat(name, " does not apply to ", usage.name));
  }
  if (operands.size() < usage.min_operands) {
    throw UsageError(absl::StrCat(usage.name, " needs ", usage.operands));
  }
  if (operands.size() > usage.max_operands) {
    throw UsageError(absl::StrCat("unexpected \"", operands[usage.max_operands], "\"; ", usage.name,
                                  " takes ",
                                  usage.max_operands == 0 ? "only flags" : usage.operands));
  }
  try {
    sorted.command->parse(Words(sorted.flags.rbegin(), sorted.flags.rend()));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
}

// Messages quote names from files, which may hold anything.
int Report(const std::string& message, int status) {
  std::cerr << "keyseat: " + (Interrupted() ? "interrupted" : ShowLines(message)) + "\n";
  return status;
}

int Run(Words words, void (*run)(const Arguments&), bool starts_tools) {
  Arguments arguments;
  try {
    std::list<Command> commands = DeclareCommands(arguments);
    if (words.empty()) {
      std::cerr << ProgramHelp(commands, arguments);
      return kWrongUsage;
    }
    const SortedWords sorted = SortWords(words, commands, arguments);
    if (starts_tools && sorted.command != nullptr && sorted.command->usage.is_tool) {
      arguments.operands = words;
      run(arguments);
    } else if (std::ranges::count(sorted.names, "--help") != 0) {
      Print(sorted.command == nullptr ? ProgramHelp(commands, arguments)
                                      : CommandHelp(*sorted.command));
    } else if (std::ranges::count(sorted.names, "--version") != 0) {
      Print(std::string("keyseat ") + kst_version() + "\n");
    } else {
      ParseFlags(sorted, arguments.operands);
      run(arguments);
    }
    return 0;
  } catch (const PipeClosed&) {
    return 0;
  } catch (const UsageError& error) {
    const std::string command = arguments.command.empty() ? "" : arguments.command + " ";
    return Report(error.what() + ("\nTry 'keyseat " + command + "--help'."), kWrongUsage);
  } catch (const Error& error) {
    const bool is_limit = error.code() == KST_OUT_OF_MEMORY && !arguments.memory_limit.empty();
    return Report(
        error.what() + (is_limit ? " (--memory-limit is " + arguments.memory_limit + ")" : ""),
        kFailed);
  } catch (const std::bad_alloc&) {
    return Report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return Report(error.what(), kFailed);
  }
}

}  // namespace

int RunProgram(int argc, char** argv, void (*run)(const Arguments&), const char* tool) {
  Words words(argv + std::min(argc, 1), argv + argc);
  if (tool != nullptr) words.insert(words.begin(), tool);
  const int status = Run(std::move(words), run, tool == nullptr);
  DieIfInterrupted();
  return status;
}

}  // namespace keyseat::cli
