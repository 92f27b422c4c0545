#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <system_error>
#include <thread>
#include <vector>

#include <spdlog/logger.h>

#include <ioloop/diagnostics/descriptor_table.hpp>
#include <ioloop/diagnostics/logging.hpp>
#include <ioloop/diagnostics/process_mark.hpp>
#include <ioloop/diagnostics/signal_block.hpp>
#include <ioloop/diagnostics/thread_sanitizer.hpp>
#include <ioloop/net/debug_server.hpp>
#include <ioloop/net/http_server.hpp>
#include <ioloop/net/metrics.hpp>
#include <ioloop/periodic_callback.hpp>

#include "debug/page_state.hpp"
#include "http/text.hpp"

namespace ioloop::net {
namespace {

constexpr std::string_view page =
#include "debug_page.inc"
    ;

constexpr std::string_view page_policy =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; frame-ancestors 'none'";

// Few enough that its clients cannot take the program's memory.
constexpr std::size_t most_clients = 32;

/// `authority` is a host, perhaps with a port.
bool is_loopback(std::string_view authority) {
  std::string_view host = authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                                     : authority.substr(0, authority.find(':'));
  host.remove_suffix(host.ends_with('.') ? 1 : 0);
  std::error_code not_numeric;
  const asio::ip::address address = asio::ip::make_address(std::string(host), not_numeric);
  return not_numeric ? detail::same_ignoring_case(host, "localhost") : address.is_loopback();
}

void take_own_table(std::vector<int> kept) {
  if (void* leave_us_alone = ::dlsym(RTLD_DEFAULT, "ioloop_watch_ignore_thread")) {
    reinterpret_cast<void (*)()>(leave_us_alone)();
  }
  // A copy of a pipe or a socket would keep its reader from seeing the program close it.
  struct stat errors{};
  if (::fstat(STDERR_FILENO, &errors) == 0 && !S_ISFIFO(errors.st_mode) &&
      !S_ISSOCK(errors.st_mode)) {
    kept.push_back(STDERR_FILENO);
  }
  diagnostics::use_own_descriptor_table(std::move(kept));
  // Or a client's socket could get that number, and the log.
  if (::fcntl(STDERR_FILENO, F_GETFD) < 0) {
    if (const int nowhere = ::open("/dev/null", O_WRONLY | O_CLOEXEC); nowhere >= 0) {
      ::dup2(nowhere, STDERR_FILENO);
    }
  }
}

// In a table of its own the thread can accept while the program is out of descriptors, and takes
// none of the program's. Returns its own copies of `sources`.
std::vector<FileDescriptor> copy_to_own_table(const std::vector<int>& sources) {
  // ThreadSanitizer would take two descriptors with one number for a race.
  bool own = !diagnostics::under_thread_sanitizer();
  try {
    if (own) {
      take_own_table(sources);
    }
  } catch (const std::system_error&) {
    own = false;  // An old kernel, or a sandbox.
  }
  std::vector<FileDescriptor> copies;
  copies.reserve(sources.size());
  for (const int fd : sources) {
    copies.emplace_back(own ? fd : ::fcntl(fd, F_DUPFD_CLOEXEC, 0), "fcntl");
  }
  return copies;
}

}  // namespace

class DebugServer::Thread {
 public:
  Thread(IOLoop& watched, const std::vector<FileDescriptor>& listeners)
      : meter_(watched.meter()),
        history_(watched.stall_history()),
        net_meter_(watched),
        checks_host_(std::ranges::all_of(listeners, [](const FileDescriptor& listener) {
          return is_loopback(local_name(listener.get()));
        })) {
    std::vector<int> sources(listeners.size());
    std::ranges::transform(listeners, sources.begin(), &FileDescriptor::get);
    sources.push_back(stop_.get());
    std::future<void> started = started_.get_future();
    {
      const diagnostics::SignalBlock inherited_by_the_thread;
      thread_ = std::jthread([this, sources] { run(sources); });
    }
    started.get();
  }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread() { ::eventfd_write(stop_.get(), 1); }

  [[nodiscard]] bool inherited() const noexcept { return process_.inherited(); }

 private:
  // All that has a descriptor is made and destroyed here, where its number means something.
  void run(const std::vector<int>& sources) try {
    ::pthread_setname_np(::pthread_self(), "ioloop-debug");
    diagnostics::unblock_faults();
    std::vector<FileDescriptor> listeners = copy_to_own_table(sources);
    const FileDescriptor stop = std::move(listeners.back());
    listeners.pop_back();
    // It has a logger of its own, since the watched loop may be stuck in the program's.
    IOLoop loop({.default_signals = false});
    loop.add_handler(stop.get(), [&loop](int, Events) { loop.stop(); }, Events::read);
    HTTPServer server(loop, routes(), {.server = {.max_connections = most_clients}, .max_body = 0});
    server.add_sockets(std::move(listeners));
    PeriodicCallback sampler(
        loop, [this] { state_.sample(meter_->read()); }, detail::PageState::period);
    sampler.start();
    serve(loop);
  } catch (const std::exception&) {
    started_.set_exception(std::current_exception());
  }

  void serve(IOLoop& loop) noexcept {
    try {
      started_.set_value();
      loop.start();
    } catch (const std::exception&) {
      loop.logger().error("The debug server has stopped: {}",
                          diagnostics::describe(std::current_exception()));
    }
  }

  Router routes() {
    Router router;
    const auto offer = [&](std::string_view path, std::string_view type, auto make) {
      router.get(path, [this, type, make](const Request& request, Response& response) {
        if (checks_host_ && !is_loopback(request.host())) {
          throw HTTPError(403, "Ask for this page as localhost or 127.0.0.1\n");
        }
        response.header("Content-Security-Policy", page_policy)
            .header("X-Content-Type-Options", "nosniff")
            .header("Cache-Control", "no-store")
            .send(make(), type);
      });
    };
    offer("/", "text/html; charset=utf-8", [] { return page; });
    offer("/metrics", "text/plain; version=0.0.4; charset=utf-8",
          [this] { return to_prometheus(meter_->read(), net_meter_.read()); });
    offer("/stalls.folded", Response::plain_text,
          [this] { return to_folded(history_->summary().stacks); });
    offer("/state", "application/json", [this] {
      return state_.to_json(meter_->read(), net_meter_.read(), history_->summary());
    });
    return router;
  }

  const diagnostics::ProcessMark process_;
  const std::shared_ptr<const diagnostics::LoopMeter> meter_;
  const std::shared_ptr<const diagnostics::StallHistory> history_;
  const NetMeter net_meter_;
  const bool checks_host_;
  detail::PageState state_{meter_->read()};
  const FileDescriptor stop_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"};
  std::promise<void> started_;
  std::jthread thread_;
};

DebugServer::DebugServer(IOLoop& loop, std::uint16_t port, std::string_view address) {
  const std::vector<FileDescriptor> listeners = bind_sockets(port, address);
  port_ = local_port(listeners.front().get());
  thread_ = std::make_unique<Thread>(loop, listeners);
}

DebugServer::~DebugServer() {
  if (thread_->inherited()) {
    diagnostics::abandon(thread_.release());
  }
}

}  // namespace ioloop::net
