// A Windows program for Wine, which acts by the name that it is copied to. As where.exe it replaces
// Wine's own, which prints nothing. Under any other name it runs wine_bridge.sh on the Linux side.
#include <windows.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

namespace {

int where(const char* program) {
  char path[4096];
  if (!SearchPathA(std::getenv("PATH"), program, ".exe", sizeof path, path, nullptr)) return 1;
  std::puts(path);
  return 0;
}

int run_on_linux(const std::string& tool, char** arguments) {
  // A Linux process cannot write to Wine's pipes, so its output comes back through a file.
  const auto log = std::filesystem::temp_directory_path() /
                   ("bridge-" + std::to_string(GetCurrentProcessId()) + ".log");
  const std::string log_name = log.string();
  std::vector<const char*> command{"bash", std::getenv("BRIDGE_SCRIPT"), log_name.c_str(),
                                   tool.c_str()};
  while (*arguments) command.push_back(*arguments++);
  command.push_back(nullptr);

  // CreateProcess can start a Linux program too, but cannot wait for it.
  const auto spawn = reinterpret_cast<LONG(WINAPI*)(const char* const*, int wait)>(
      GetProcAddress(GetModuleHandleA("ntdll.dll"), "__wine_unix_spawnvp"));
  const LONG status = spawn(command.data(), true);
  std::cout << std::ifstream(log).rdbuf();
  std::filesystem::remove(log);
  return status;
}

}  // namespace

int main(int, char** arguments) {
  const std::string name = std::filesystem::path(arguments[0]).stem().string();
  return name == "where" ? where(arguments[1]) : run_on_linux(name, arguments + 1);
}
