"""limits_test.py BIN_FOLDER: the default limits, against a peer that would go on for ever."""

import contextlib
import re
import resource
import struct
import unittest
from pathlib import Path

from harness import MIB, SANITIZED, FaultTest, eventually
from key_updates import UpdatingPeer
from peer import CHUNKED, FIRST_PART, LAST_CHUNK, LAST_PART, MIDDLE_PART, PING
from peer import Lost, chunk, frame, request, upgrade

CPU_SECONDS = 20
PROTOCOL_ERROR = struct.pack("!H", 1002)
TOO_BIG = struct.pack("!H", 1009)
HEAD = b"GET / HTTP/1.1\r\nHost: test\r\n"
CHUNKS = request("/echo", b"", CHUNKED)


class Limits(FaultTest):
    def start_capped(self, memory, *flags, **options):
        self.start_for_a_cap(*flags, **options)
        self.server.cap_memory(memory)
        self.server.limit(resource.RLIMIT_CPU, CPU_SECONDS)

    def refuses(self, limit, opening, piece, answer, service="http", steps=()):
        """The peer sends three times the limit, to a server that has room for little more."""
        self.start_capped(4 * MIB + 5 * limit // 2)
        with self.connect(service) as peer:
            peer.follow(steps)
            batch = piece * ((64 << 10) // max(len(piece), 1))
            try:
                peer.send(opening)
                for _ in range(1 + 3 * limit // (64 << 10)):
                    peer.send(batch)
            except Lost:
                pass
            self.assertIn(answer, peer.rest())
        self.recovers()  # With no failure to allocate in its log.

    def test_target(self):
        self.refuses(16 << 10, b"GET /", b"x", b" 414 ")

    def test_head(self):
        self.refuses(64 << 10, HEAD + b"Long: ", b"x", b" 431 ")

    def test_headers(self):
        self.refuses(200, HEAD, b"A: b\r\n", b" 431 ")

    def test_chunk_line_and_trailers(self):
        self.refuses(64 << 10, CHUNKS + b"1;", b"x", b" 431 ")
        self.refuses(64 << 10, CHUNKS + b"0\r\n", b"A: b\r\n", b" 431 ")

    def test_announced_body(self):
        self.refuses(0, request("/echo", b"", f"Content-Length: {1 << 60}\r\n"), b"", b" 413 ")
        self.refuses(0, CHUNKS + b"%x\r\n" % (1 << 60), b"", b" 413 ")

    def test_chunked_body(self):
        self.refuses(24 * MIB, CHUNKS, chunk(bytes(1000)), b" 413 ")

    def test_announced_message(self):
        self.refuses(0, frame(b"", size=1 << 60), b"", TOO_BIG, steps=[upgrade("/ws")])

    def test_message_in_fragments(self):
        parts = frame(b"", FIRST_PART), frame(bytes(1000), MIDDLE_PART)
        self.refuses(10 * MIB, *parts, TOO_BIG, steps=[upgrade("/ws")])

    def test_ping(self):
        self.refuses(125, frame(b"", PING, 1 << 60), b"x", PROTOCOL_ERROR, steps=[upgrade("/ws")])

    def cuts_off(self, limit, data, reason, service="http", steps=()):
        """The peer never reads, and `data` would have the server hold more than the limit."""
        self.start_capped(4 * MIB + 5 * limit // 2)
        with self.connect(service) as peer:
            peer.follow(steps)
            with contextlib.suppress(Lost):
                peer.send(data)
            eventually(lambda: reason in self.log(), reason)
        self.recovers()

    def test_send_queue(self):
        steps = [upgrade("/ws/flood")]
        self.cuts_off(16 * MIB, frame(bytes(1000)), "send queue is full", steps=steps)

    def test_read_buffer(self):
        self.cuts_off(100 * MIB, bytes(101 * MIB), "the input is longer", service="lines")

    def test_write_buffer(self):
        self.cuts_off(100 * MIB, bytes(1000), "output would be longer", service="flood")

    def pushes_back(self, piece, steps=()):
        self.start_capped(4 * MIB, "--short", "message")
        peer = self.connect()
        peer.follow(steps)
        self.jam(peer, piece * ((64 << 10) // len(piece)))
        self.converse("body")
        peer.reset()

    def test_receive_queue(self):
        self.pushes_back(frame(b""), [upgrade("/ws/deaf")])
        self.recovers()

    def test_input_while_a_handler_runs(self):
        self.pushes_back(request("/wait"))
        self.recovers()

    def test_handlers_that_go_on_after_their_replies(self):
        self.pushes_back(request("/linger"))
        self.assertNotIn("[error]", self.log())

    def turns_a_crowd_away(self, limit, service, step):
        held = [self.connect(service) for _ in range(limit)]
        for peer in held:
            peer.follow([step])
        for _ in range(300):
            with self.assertRaises(Lost), self.connect(service) as extra:
                extra.follow([step])
        for peer in held:
            with peer:
                peer.follow([step])

    def test_connections(self):
        self.start_capped(4 * MIB, "--max-connections", "20")
        self.turns_a_crowd_away(20, "bytes", (b"hello", b"hello"))
        eventually(lambda: "the limit of 20 is reached" in self.log())
        self.recovers()

    def test_connections_that_are_closing_count(self):
        self.start_capped(40 * MIB, "--max-connections", "1")
        size = 15 * MIB
        with self.connect() as closing:
            headers = f"Content-Length: {size}\r\nConnection: close\r\n"
            closing.send(request("/echo", bytes(size), headers))
            closing.receive(1)
            self.assertRaises(Lost, self.converse, "body")
        self.lets_go()
        self.converse("body")

    def test_debug_server_connections(self):
        self.start_capped(4 * MIB, "--debug-port", "0")
        eventually(lambda: "The debug page" in self.log())
        port = re.search(r"http://127.0.0.1:(\d+)", self.log())[1]
        self.addresses["debug"] = ("127.0.0.1", int(port))
        self.turns_a_crowd_away(32, "debug", (request("/none"), b"Not Found\n"))
        self.recovers()

    def test_a_tls_peer_that_updates_its_keys_and_never_reads(self):
        self.start_capped(4 * MIB, tls=True)
        peer = self.connect("bytes", handshake=False)
        updating = UpdatingPeer(peer)
        updating.send(b"x", updates=5000)
        self.jam(updating, bytes(16_000))
        self.converse("bytes")
        peer.reset()
        self.recovers()

    def test_lengths_that_are_only_announced_take_no_memory(self):
        self.start_capped(8 * MIB)
        peers = [self.connect() for _ in range(200)]
        for peer in peers[:100]:
            peer.send(request("/echo", b"x", f"Content-Length: {16 * MIB}\r\n"))
        for peer in peers[100:]:
            peer.follow([upgrade("/ws")])
            peer.send(frame(b"x", size=10 * MIB))
        self.server.comes_to_rest()
        self.assertEqual(self.server.sockets(), self.idle_sockets + len(peers))
        for peer in peers:
            peer.close()
        self.recovers()

    def cost(self, service, steps, data, end, piece):
        """The CPU time and memory that it takes to be sent `data` in pieces, and to answer."""
        with self.connect(service) as peer:
            peer.follow(steps)
            Path(f"/proc/{self.server.pid}/clear_refs").write_text("5")  # Resets the peak.
            cpu, memory = self.server.cpu_seconds(), self.server.memory("VmRSS")
            for start in range(0, len(data), piece):
                peer.send(data[start : start + piece])
            peer.until(end)
            self.server.comes_to_rest()
            return self.server.cpu_seconds() - cpu, self.server.memory("VmHWM") - memory

    def is_linear(self, size, piece, make, end, service="http", steps=()):
        """Sixteen times the input would cost 256 times as much if it were read again each time."""
        self.start_for_a_cap()

        def holds():
            small, _ = self.cost(service, steps, make(size // 16), end, piece)
            large, memory = self.cost(service, steps, make(size), end, piece)
            self.assertTrue(SANITIZED or memory < 5 * size + 4 * MIB, memory)
            return large < 48 * small

        eventually(holds, "the time is linear")

    def test_a_line_is_linear(self):
        self.is_linear(8 * MIB, 4096, lambda size: bytes(size) + b"\n", b"\n", service="lines")

    def test_a_head_is_linear(self):
        def make(size):
            return request("/echo", b"end", f"Long: {'x' * size}\r\nContent-Length: 3\r\n")

        self.is_linear(63 << 10, 16, make, b"end")

    def test_a_body_is_linear(self):
        self.is_linear(8 * MIB, 4096, lambda size: request("/echo", bytes(size) + b"end"), b"end")

    def test_small_chunks_are_linear(self):
        def make(size):
            return CHUNKS + chunk(bytes(10)) * (size // 16) + chunk(b"end") + LAST_CHUNK

        self.is_linear(4 * MIB, 4096, make, b"end")

    def test_a_message_is_linear(self):
        def in_fragments(size):
            middle = frame(bytes(10), MIDDLE_PART) * (size // 16)
            return frame(b"", FIRST_PART) + middle + frame(b"end", LAST_PART)

        for make in [in_fragments, lambda size: frame(bytes(size) + b"end")]:
            self.is_linear(4 * MIB, 4096, make, b"end", steps=[upgrade("/ws/task")])


if __name__ == "__main__":
    unittest.main()
