// The keyseat command.
#include <map>

#include "hosts/cli/commands.h"
#include "hosts/cli/signals.h"

namespace keyseat::cli {
namespace {

void Dispatch(const Arguments& arguments) {
  const std::map<std::string, void (*)(const Arguments&)> commands = {
      {"plugins", RunPlugins}, {"explain", RunExplain}, {"scan", RunScan},
      {"join", RunJoin},       {"group", RunGroup},     {"hash", RunHash},
      {"config", RunConfig},   {"check", RunTool},      {"bench", RunTool}};
  commands.at(arguments.command)(arguments);
}

}  // namespace
}  // namespace keyseat::cli

int main(int argc, char** argv) {
  keyseat::cli::InstallSignalHandlers();
  return keyseat::cli::RunProgram(argc, argv, keyseat::cli::Dispatch);
}
