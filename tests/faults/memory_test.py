"""memory_test.py BIN_FOLDER: a server that runs out of memory."""

import contextlib
import itertools
import resource
import unittest

from harness import BIN, MIB, SANITIZED, FaultTest, eventually
from peer import CONVERSATIONS, Lost, frame, request, upgrade

# A newer Asio makes the exception of a failed co_await in a noexcept function, which allocates.
ASIO_ABORTS = b"disposition_traits" in (BIN / "fault_subject").read_bytes()
COROUTINES = {"lines", "relay", "pieces", "websocket task"}


class Memory(FaultTest):
    def fail_each_allocation(self, name, failures):
        """Each time, the conversation ends one way or the other, and leaves nothing behind."""
        for place in itertools.count():
            self.controls.allocations_to_pass = place
            self.controls.allocations_to_fail = failures
            with contextlib.suppress(Lost):
                self.converse(name)
            self.lets_go()
            failed = self.controls.allocations_to_fail < failures
            self.controls.allocations_to_fail = 0
            if not failed:
                self.assertGreater(place, 0)
                return

    def sweep(self, failures, tls=False):
        self.start(tls=tls)
        with self.bystanders():
            for name in CONVERSATIONS:
                if not (ASIO_ABORTS and name in COROUTINES):
                    self.fail_each_allocation(name, failures)
        self.recovers(quietly=False)

    def test_a_stall_is_reported_however_little_memory_is_left(self):
        for spare in (14, 17, 40):
            self.start()
            self.server.cap_memory(spare * MIB)
            peer = self.connect()
            peer.send(request("/stall/asleep"))
            eventually(lambda: "blocked for" in self.log() and "#1" in self.log())
            self.controls.stalled = 0
            self.converse(next(iter(CONVERSATIONS)))

    def test_any_one_allocation_may_fail(self):
        self.sweep(1)

    def test_any_one_allocation_may_fail_under_tls(self):
        self.sweep(1, tls=True)

    def test_every_allocation_may_fail_from_any_one_on(self):
        self.sweep(1 << 60)

    def test_a_drain_needs_no_memory(self):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.start("--drain-seconds", "0")
        # Their callbacks are more than the loop has room for.
        peers = [self.connect() for _ in range(2000)]
        eventually(lambda: self.server.sockets() == self.idle_sockets + len(peers))
        self.controls.allocations_to_pass = 2  # For its handler, and for the wait itself.
        self.controls.allocations_to_fail = 1 << 60
        self.stop()

    @unittest.skipIf(SANITIZED, "a sanitizer cannot run under RLIMIT_AS")
    def test_peers_that_take_all_the_memory_end_only_themselves(self):
        self.start_for_a_cap()
        with self.bystanders():
            self.server.cap_memory(16 * MIB)
            greedy = []
            # Ever smaller, to fill what the larger ones have left.
            for size in [8 * MIB, MIB, MIB // 8, MIB // 64, MIB // 512]:
                for _ in range(8):
                    for service, steps, data in [
                        ("lines", [], bytes(size)),
                        ("http", [], request("/echo", bytes(size))[:-1]),
                        ("http", [upgrade("/ws/task")], frame(bytes(size))[:-1]),
                    ]:
                        greedy.append(self.connect(service))
                        with contextlib.suppress(Lost):
                            greedy[-1].follow(steps)
                            greedy[-1].send(data)
            self.server.comes_to_rest()
            self.assertLess(self.server.sockets(), self.idle_sockets + len(greedy))
            for peer in greedy:
                peer.reset()
            self.lets_go()
        self.recovers(quietly=False)


if __name__ == "__main__":
    unittest.main()
