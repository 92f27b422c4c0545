#include <asio/error.hpp>

#include <ioloop/detail/wait_list.hpp>

namespace ioloop::detail {

void Waiter::start(WaitList* list) { list->add(*this); }

void Waiter::withdraw() {
  Link<Waiter>::unlink();
  if (WaitList* list = std::exchange(permit_from_, nullptr)) {
    list->release();
  }
}

void WaitList::add(Waiter& waiter) {
  if (open_) {
    waiter.finish_soon(outcome_);
  } else if (try_acquire()) {
    grant(waiter);
  } else {
    waiting_.push_back(waiter);
  }
}

void WaitList::release() {
  if (has_waiters()) {
    waiting_.front().require_owner();
    grant(waiting_.front());
  } else if (spare_ == Spare::kept) {
    ++permits_;
  }
}

bool WaitList::try_acquire() noexcept {
  if (permits_ == 0) {
    return false;
  }
  --permits_;
  return true;
}

void WaitList::open(std::error_code outcome) {
  dismiss(waiting_, outcome);
  open_ = true;
  outcome_ = outcome;
}

void WaitList::revoke(std::error_code error) { dismiss(granted_, error); }

void WaitList::abort() noexcept {
  for (List<Waiter>* list : {&granted_, &waiting_}) {
    // In a forked child they are the parent's, and are only let go of.
    while (!list->empty() && list->front().inherited()) {
      list->front().Link<Waiter>::unlink();
    }
    dismiss(*list, asio::error::operation_aborted);
  }
}

void WaitList::grant(Waiter& waiter) {
  granted_.push_back(waiter);
  waiter.permit_from_ = this;
  waiter.finish_soon();
}

void WaitList::dismiss(List<Waiter>& waiters, std::error_code outcome) {
  waiters.for_each([outcome](Waiter& waiter) {
    waiter.require_owner();
    waiter.Link<Waiter>::unlink();
    waiter.permit_from_ = nullptr;
    waiter.finish_soon(outcome);
  });
}

}  // namespace ioloop::detail
