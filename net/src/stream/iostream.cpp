#include <fcntl.h>

#include <stdexcept>

#include <ioloop/net/iostream.hpp>
#include <ioloop/net/protocol.hpp>

#include "stream/connection.hpp"
#include "stream/descriptors.hpp"

namespace ioloop::net {
namespace {

using detail::Connection;
using detail::Peer;

IOStream open_pipes(std::shared_ptr<detail::Group> group, FileDescriptor input,
                    FileDescriptor output, std::source_location where) {
  const auto number = static_cast<std::uint32_t>(input ? input.get() : output.get());
  return Connection::open(std::move(group), Connection::Kind::pipes,
                          {Peer::Kind::descriptor, 0, {number}}, where, std::move(input),
                          std::move(output));
}

IOStream open_socket(std::shared_ptr<detail::Group> group, Connection::Kind kind, FileDescriptor fd,
                     std::source_location where) {
  if (kind == Connection::Kind::tcp) {
    detail::set_tcp_options(fd.get());
  }
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  // This fails after a reset, which is for the first read to report.
  ::getpeername(fd.get(), reinterpret_cast<sockaddr*>(&address), &size);
  const Peer peer = detail::identify_peer(fd.get(), address);
  return Connection::open(std::move(group), kind, peer, where, std::move(fd));
}

}  // namespace

IOStream::IOStream(IOLoop& loop, FileDescriptor fd, const StreamOptions& options,
                   std::source_location where) {
  auto group = std::make_shared<detail::Group>(loop, options);
  const int access = detail::prepare_descriptor(fd.get());
  if (const auto kind = detail::socket_kind(fd.get())) {
    *this = open_socket(std::move(group), *kind, std::move(fd), where);
  } else if (access == O_WRONLY) {
    *this = open_pipes(std::move(group), {}, std::move(fd), where);
  } else {
    FileDescriptor output;
    if (access == O_RDWR) {
      output = FileDescriptor(::fcntl(fd.get(), F_DUPFD_CLOEXEC, 0), "dup");
    }
    *this = open_pipes(std::move(group), std::move(fd), std::move(output), where);
  }
}

IOStream::IOStream(IOLoop& loop, FileDescriptor input, FileDescriptor output,
                   const StreamOptions& options, std::source_location where) {
  auto group = std::make_shared<detail::Group>(loop, options);
  if (detail::prepare_descriptor(input.get()) == O_WRONLY ||
      detail::prepare_descriptor(output.get()) == O_RDONLY) {
    throw std::invalid_argument("IOStream: the input must be readable, and the output writable");
  }
  *this = open_pipes(std::move(group), std::move(input), std::move(output), where);
}

IOStream& IOStream::operator=(IOStream&& other) noexcept {
  IOStream previous(std::move(other));
  std::swap(connection_, previous.connection_);
  return *this;
}

IOStream::~IOStream() {
  if (connection_ != nullptr) {
    connection_->release();
  }
}

Connection& IOStream::connection() const {
  if (connection_ == nullptr) [[unlikely]] {
    throw std::logic_error("this IOStream is empty");
  }
  if (IOLoop* loop = connection_->streams().loop) [[likely]] {
    ioloop::detail::require_owner(*loop);
  }
  return *connection_;
}

IOLoop& IOStream::loop() const {
  if (connection_ == nullptr || connection_->streams().loop == nullptr) [[unlikely]] {
    throw std::logic_error("this IOStream is empty, or its loop has been destroyed");
  }
  return connection_->loop();
}

std::string_view IOStream::peek() const { return connection().peek(); }

void IOStream::consume(std::size_t count) { connection().consume(count); }

void IOStream::send(std::string_view data) { connection().send(data); }

std::size_t IOStream::queued() const { return connection().queued(); }

bool IOStream::congested() const { return connection().congested() || closed(); }

void IOStream::hold_reads_while_congested(bool hold) {
  connection().hold_reads_while_congested(hold);
}

void IOStream::set_deadline(TimePoint deadline) { connection().set_deadline(deadline); }

void IOStream::shutdown() { connection().shutdown(); }

void IOStream::close() { connection().close(); }

void IOStream::abort(Unsent unsent) { connection().abort(unsent); }

bool IOStream::closed() const { return connection().closed(); }

std::optional<TLSInfo> IOStream::tls() const {
  const detail::TLSSession* session = connection().tls();
  return session != nullptr ? std::optional(session->info()) : std::nullopt;
}

std::string IOStream::peer_name() const { return to_string(connection().peer()); }

asio::ip::address IOStream::peer_address() const { return detail::address_of(connection().peer()); }

std::uint16_t IOStream::peer_port() const { return connection().peer().port; }

int IOStream::native_handle() const { return connection().fd(); }

void Protocol::pause_reading() { stream_.connection().set_paused(true); }

void Protocol::resume_reading() { stream_.connection().set_paused(false); }

void Protocol::hand_over(std::unique_ptr<Protocol> next, std::source_location where) {
  if (!next) {
    throw std::invalid_argument("hand_over: the protocol is null");
  }
  stream_.connection().replace_protocol(std::move(next), where);
}

void serve(IOStream stream, std::unique_ptr<Protocol> protocol, std::source_location where) {
  if (!protocol) {
    throw std::invalid_argument("serve: the protocol is null");
  }
  static_cast<void>(stream.loop());
  Connection& connection = stream.connection();
  if (connection.is_being_read()) {
    throw std::logic_error("serve: the stream is already being read");
  }
  connection.attach(std::move(protocol), std::move(stream), where);
}

}  // namespace ioloop::net
