// What a command line says. usage.cc declares the flags that set these, with their help.
#ifndef KEYSEAT_HOSTS_CLI_ARGUMENTS_H_
#define KEYSEAT_HOSTS_CLI_ARGUMENTS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "keyseat/cpp/context.hpp"
#include "keyseat/cpp/parquet.hpp"

namespace keyseat::cli {

// The command line is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Words = std::vector<std::string>;
using ColumnNames = std::optional<Words>;  // unset for all

struct CheckOptions {
  static constexpr double kDefaultTimeout = 10;

  std::string plugin;  // the operand
  Words plugin_paths;
  std::string filter;
  uint64_t seed = 1;
  uint64_t rounds = 1;
  double timeout = kDefaultTimeout;  // seconds
  bool quick = false;
  bool full = false;  // even on the emulator, which is otherwise checked quickly
  bool strict = false;
  bool in_process = false;
};

struct BenchOptions {
  Words operands;
  Words plugin_paths;
  bool compare = false;
  bool list = false;
  bool once = false;
  kst_device device = KST_DEVICE_CPU;  // for a plugin that has kernels for both
  std::function<bool(const std::string& name)> filter = [](const std::string&) { return true; };
  // An engine's batch, and a column that outgrows the inner caches.
  std::vector<uint32_t> sizes = {2048, 131'072};
  uint32_t repetitions = 5;
  double min_seconds = 0.01;
  uint64_t seed = 1;
  uint32_t threads = 1;
  std::vector<std::pair<std::string, std::string>> kernel_options;
  std::string json_path;
  std::string svg_path;
  double threshold_percent = 5;
};

struct Arguments {
  std::string command;
  Words operands;  // for a tool that is yet to be started, all the other words

  Words plugin_paths;
  KernelChoice choice;
  ContextOptions context = {.threads = 0};
  std::string memory_limit;  // as it was typed
  bool profile = false;

  ParquetOptions parquet;
  bool skip_checksums = false;
  ColumnNames columns;
  std::array<Words, 2> on;                                // the left and the right key columns
  std::vector<std::pair<uint32_t, uint32_t>> row_groups;  // the first and last of each range
  std::optional<uint64_t> limit;
  std::string output;
  bool escape_formulas = false;
  bool raw_text = false;
  bool count = false;

  // Those of one command.
  bool kernels = false;
  bool schema = false;
  bool statistics = false;
  std::string algorithm;
  bool with_keys = false;
  std::string how = "inner";
  std::string where;
  bool nulls_equal = false;
  bool unique = false;
  ColumnNames by;
  std::vector<std::pair<std::string, std::string>> aggregates;  // each one's name and text
  bool plugin_flags = false;
  bool host_flags = false;
  bool highway_flags = false;
  bool include_dir = false;
  bool plugin_dir = false;
  CheckOptions check;
  BenchOptions bench;
};

// Parses the command line, calls `run` unless it asks for help, and returns the exit status.
// A program that is one command, as keyseat-check is, names it as `tool`.
int RunProgram(int argc, char** argv, void (*run)(const Arguments&), const char* tool = nullptr);

}  // namespace keyseat::cli

#endif  // KEYSEAT_HOSTS_CLI_ARGUMENTS_H_
