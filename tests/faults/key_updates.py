"""A TLS 1.3 client that can ask for key updates, which Python's own cannot."""

import ctypes
from ctypes import c_char_p, c_int, c_void_p

LIBSSL = ctypes.CDLL("libssl.so.3")
UPDATE_REQUESTED = 1


def _function(name, result, *parameters):
    return ctypes.CFUNCTYPE(result, *parameters)((name, LIBSSL))


client_method = _function("TLS_client_method", c_void_p)
new_context = _function("SSL_CTX_new", c_void_p, c_void_p)
new_session = _function("SSL_new", c_void_p, c_void_p)
memory_method = _function("BIO_s_mem", c_void_p)
new_bio = _function("BIO_new", c_void_p, c_void_p)
set_bios = _function("SSL_set_bio", None, c_void_p, c_void_p, c_void_p)
read_bio = _function("BIO_read", c_int, c_void_p, c_char_p, c_int)
write_bio = _function("BIO_write", c_int, c_void_p, c_char_p, c_int)
connect = _function("SSL_connect", c_int, c_void_p)
key_update = _function("SSL_key_update", c_int, c_void_p, c_int)
write = _function("SSL_write", c_int, c_void_p, c_char_p, c_int)


class UpdatingPeer:
    """Shakes hands through a plain `Peer`, and from then on only sends."""

    def __init__(self, peer):
        self.peer = peer
        self.socket = peer.socket
        self.session = new_session(new_context(client_method()))
        incoming, self.outgoing = new_bio(memory_method()), new_bio(memory_method())
        set_bios(self.session, incoming, self.outgoing)
        while connect(self.session) != 1:
            self.flush()
            flight = peer.receive()
            write_bio(incoming, flight, len(flight))
        self.flush()

    def flush(self):
        room = ctypes.create_string_buffer(1 << 16)
        while (size := read_bio(self.outgoing, room, len(room))) > 0:
            self.peer.send(room.raw[:size])

    def send(self, data, updates=1):
        """Each update asks for one in return."""
        for _ in range(updates):
            assert key_update(self.session, UPDATE_REQUESTED) == 1 and connect(self.session) == 1
        assert write(self.session, data, len(data)) == len(data)
        self.flush()
