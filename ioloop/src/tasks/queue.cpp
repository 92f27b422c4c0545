#include <limits>
#include <stdexcept>

#include <ioloop/queue.hpp>

namespace ioloop::detail {

QueueGates::QueueGates(std::size_t max_size)
    : putters(WaitList::Spare::kept,
              max_size > 0 ? max_size : std::numeric_limits<std::size_t>::max()) {
  joiners.open();
}

void QueueGates::on_put() {
  ++unfinished_;
  joiners.shut();
  getters.release();
}

// Getters learn of the closing only when the last item has gone, since one that is promised to a
// waiter comes back if that waiter is cancelled.
void QueueGates::on_take(bool now_empty) {
  putters.release();
  if (now_empty && putters.is_open()) {
    getters.open(Error::queue_closed);
  }
}

void QueueGates::close(bool empty) {
  putters.revoke(Error::queue_closed);
  putters.open(Error::queue_closed);
  if (empty) {
    getters.open(Error::queue_closed);
  }
}

void QueueGates::task_done() {
  if (unfinished_ == 0) {
    throw std::logic_error("task_done was called more often than items were put");
  }
  if (--unfinished_ == 0) {
    joiners.open();
  }
}

}  // namespace ioloop::detail
