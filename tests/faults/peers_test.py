"""peers_test.py BIN_FOLDER: clients that reset, stall or trickle."""

import contextlib
import select
import ssl
import unittest

from harness import MIB, FaultTest, eventually
from peer import CONVERSATIONS, LAST_CHUNK, Lost, frame, noise, request, upgrade


class Peers(FaultTest):
    def client_hello(self):
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        with contextlib.suppress(ssl.SSLWantReadError):
            self.tls.wrap_bio(incoming, outgoing, server_hostname="localhost").do_handshake()
        return outgoing.read()

    def catch_up(self, witness):
        """After two round trips of another connection, the loop has seen what came before."""
        witness.follow([(b"?", b"?")] * 2)

    def leave_at_each_stage(self, tls):
        self.start(tls=tls)
        with self.bystanders(), self.connect("bytes") as witness:
            for service, steps in CONVERSATIONS.values():
                for stage, (data, _) in enumerate(steps):
                    edges = [] if tls else [0, 1, len(data) - 1]
                    for size in [len(data) // 2, len(data), *edges]:
                        for seen, reset in [(False, True), (True, True), (False, False)]:
                            peer = self.connect(service)
                            peer.follow(steps[:stage])
                            peer.send(data[:size])
                            if seen:
                                self.catch_up(witness)
                            peer.reset() if reset else peer.close()
        self.recovers()

    def test_may_leave_at_each_stage(self):
        self.leave_at_each_stage(tls=False)

    def test_may_leave_at_each_stage_under_tls(self):
        self.leave_at_each_stage(tls=True)

    def test_may_reset_in_the_accept_queue(self):
        for tls in [False, True]:
            self.start(tls=tls)
            with self.bystanders(), self.server.stopped():
                for service, [(data, _), *_] in CONVERSATIONS.values():
                    for sent in [b"", self.client_hello() if tls else data]:
                        peer = self.connect(service, handshake=False)
                        peer.send(sent)
                        peer.reset()
            self.recovers()

    def test_may_reset_in_the_handshake(self):
        self.start(tls=True)
        hello = self.client_hello()
        with self.connect("bytes") as witness:
            for size in [0, 3, len(hello) // 2, len(hello)]:
                peer = self.connect(handshake=False)
                peer.send(hello[:size])
                self.catch_up(witness)
                peer.reset()
        self.recovers()

    def jammed_peers(self):
        """One of each kind that asks for more than it reads."""
        text = noise(60_000)
        for service, steps, piece in [
            ("bytes", [], text),
            ("lines", [], text + b"\n"),
            ("relay", [], text),
            ("http", [], request("/echo", text)),
            ("http", [], request("/endless") + text),
            ("http", [upgrade("/ws")], frame(text)),
            ("http", [upgrade("/ws/task")], frame(text)),
        ]:
            peer = self.connect(service)
            peer.follow(steps)
            yield peer, piece

    def test_may_reset_while_the_reply_is_blocked(self):
        for tls in [False, True]:
            self.start_for_a_cap(tls=tls)
            self.server.cap_memory(16 * MIB)
            for peer, piece in self.jammed_peers():
                self.jam(peer, piece)
                peer.reset()
            self.recovers()

    def test_that_never_read_are_cut_off(self):
        self.start("--short", "write")
        for peer, piece in self.jammed_peers():
            with contextlib.suppress(Lost):
                self.jam(peer, piece)
        self.recovers()

    def test_may_reset_while_the_server_is_closing(self):
        self.start()
        for size in [10, 15 * MIB]:
            peer = self.connect()
            headers = f"Content-Length: {size}\r\nConnection: close\r\n"
            peer.send(request("/echo", bytes(size), headers))
            peer.receive(1)
            peer.reset()
        self.recovers()

    def leave_behind_unread_input(self, opening, piece, *flags):
        self.start(*flags)
        peer = self.connect()
        peer.follow([opening])
        self.jam(peer, piece)
        peer.reset()
        self.recovers()

    def test_that_leave_behind_unread_requests_are_noticed(self):
        for flags in [(), ("--unix", "socket")]:
            opening = request("/wait"), b"waiting\r\n"
            self.leave_behind_unread_input(opening, request("/echo", bytes(8000)), *flags)

    def test_that_leave_behind_unread_messages_are_noticed(self):
        for flags in [(), ("--unix", "socket")]:
            flags += ("--short", "message")
            self.leave_behind_unread_input(upgrade("/ws/deaf"), frame(bytes(8000)), *flags)

    def trickle(self, peer, data):
        """Sends a byte every so often until the server has something to say, and returns that."""
        for byte in data:
            if select.select([peer.socket], [], [], 0.02)[0]:
                with peer:
                    return peer.rest()
            with contextlib.suppress(Lost):
                peer.send(bytes([byte]))
        return self.fail("it was never cut off")

    def test_cannot_draw_a_handshake_out(self):
        self.start("--short", "handshake", tls=True)
        self.connect(handshake=False)
        self.assertEqual(self.trickle(self.connect(handshake=False), self.client_hello()), b"")
        self.lets_go()

    def test_cannot_draw_a_request_out(self):
        self.start("--short", "head", "--short", "body")
        self.assertIn(b" 408 ", self.trickle(self.connect(), request("/" + "x" * 2000)))
        whole, streamed = self.connect(), self.connect()
        whole.send(request("/echo", b"", "Content-Length: 2000\r\n"))
        self.assertIn(b" 408 ", self.trickle(whole, bytes(2000)))
        # Its reply has begun, and so can only be aborted.
        streamed.send(request("/pieces", b"x", "Content-Length: 2000\r\n"))
        self.assertFalse(streamed.rest().endswith(LAST_CHUNK))
        self.lets_go()

    def test_that_fall_silent_are_closed(self):
        self.start("--short", "idle")
        self.assertEqual(self.connect().rest(), b"")
        self.start("--short", "message")
        peer = self.connect()
        peer.follow([upgrade("/ws/task")])
        peer.send(frame(b"half", size=8))
        self.assertIn(b"message timed out", peer.rest())
        self.recovers()

    def test_cannot_draw_a_close_out(self):
        self.start("--short", "close")
        peer = self.connect()
        size = 15 * MIB
        peer.send(request("/echo", bytes(size), f"Content-Length: {size}\r\nConnection: close\r\n"))
        peer.receive(1)
        eventually(lambda: peer.receive(1) and self.server.sockets() == self.idle_sockets)
        self.assertLess(len(peer.rest()), size)


if __name__ == "__main__":
    unittest.main()
