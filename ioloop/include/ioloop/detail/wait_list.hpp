#pragma once

#include <cstddef>
#include <cstdint>
#include <system_error>
#include <tuple>

#include <ioloop/detail/operation.hpp>

namespace ioloop::detail {

class WaitList;

/// A wait on a `WaitList`.
class Waiter : public Wait, public Link<Waiter> {
 public:
  using Signature = void(std::error_code);

 protected:
  void start(WaitList* list);
  [[nodiscard]] std::tuple<std::error_code> results() const { return {error()}; }

 private:
  friend WaitList;
  void withdraw() override;

  // The list whose permit this holds, until its handler runs.
  WaitList* permit_from_ = nullptr;
};

/// Waiters in order of arrival, and permits that each wake one. Every lock and queue is made of
/// these. A permit goes straight to the oldest waiter; if that one is cancelled before its handler
/// runs, the permit goes on to the next.
class WaitList {
 public:
  /// What becomes of a permit that finds no waiter.
  enum class Spare : std::uint8_t { kept, dropped };

  explicit WaitList(Spare spare, std::size_t permits = 0) : spare_(spare), permits_(permits) {}
  WaitList(const WaitList&) = delete;
  WaitList& operator=(const WaitList&) = delete;
  ~WaitList() { abort(); }

  void add(Waiter& waiter);
  void release();
  [[nodiscard]] bool try_acquire() noexcept;

  [[nodiscard]] std::size_t permits() const noexcept { return permits_; }
  [[nodiscard]] bool has_waiters() const noexcept { return !waiting_.empty(); }

  /// Wakes every waiter, and lets later ones through at once, with `outcome`.
  void open(std::error_code outcome = {});
  void shut() noexcept { open_ = false; }
  [[nodiscard]] bool is_open() const noexcept { return open_; }

  /// Fails the waiters that have a permit but have not yet run.
  void revoke(std::error_code error);

  /// Cancels every waiter.
  void abort() noexcept;

 private:
  void grant(Waiter& waiter);
  static void dismiss(List<Waiter>& waiters, std::error_code outcome);

  Spare spare_;
  bool open_ = false;
  std::error_code outcome_;
  std::size_t permits_;
  List<Waiter> waiting_;
  List<Waiter> granted_;
};

}  // namespace ioloop::detail
