#include <exception>
#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include <CLI/CLI.hpp>

#include <ioloop/diagnostics/signal_status.hpp>

namespace {

using ioloop::diagnostics::SignalStatus;

void print(const char* kind, pid_t id) {
  const SignalStatus status = SignalStatus::read(id);
  std::cout << kind << ' ' << id << " (" << status.name << ")\n" << to_string(status);
}

void print_other_threads(pid_t process) {
  std::set<pid_t> threads;
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/task")) {
    threads.insert(std::stoi(task.path().filename()));
  }
  threads.erase(process);
  for (const pid_t thread : threads) {
    try {
      print("\nthread", thread);
    } catch (const std::system_error&) {
      std::cout << "\nthread " << thread << " has exited\n";
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Shows by name the signals that a process has pending, blocked, ignored and caught.",
               "ioloop-signals");
  std::vector<pid_t> ids;
  bool threads = false;
  app.add_option("PID", ids, "Processes or threads")->required();
  app.add_flag("-t,--threads", threads, "Also show each other thread");
  CLI11_PARSE(app, argc, argv);

  for (const pid_t& id : ids) {
    print(&id == ids.data() ? "process" : "\nprocess", id);
    if (threads) {
      print_other_threads(id);
    }
  }
} catch (const std::exception& error) {
  std::cerr << "ioloop-signals: " << error.what() << '\n';
  return 1;
}
