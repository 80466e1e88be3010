"""The daemon's end of the application's socket, which reads only when told to: in between it is frozen."""

import os
import socket
from pathlib import Path

from nightround_client import protocol


class Listener:
    def __init__(self, path, backlog=4096):
        Path(path).unlink(missing_ok=True)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        self.socket.bind(str(path))
        self.socket.listen(backlog)
        self.connections = {}
        self.ended = []
        self.errors = []
        self.inodes = set()

    @property
    def whole(self):
        """The records of each session that arrived complete."""
        return [protocol.decode_records(event.body) for event in self.ended if not event.loss]

    @property
    def dropped(self):
        return len(self.errors) + sum(event.dropped_earlier + bool(event.loss) for event in self.ended)

    @property
    def open(self):
        return [receiver.state for receiver in self.connections.values()]

    def read(self):
        """Take in all that is waiting."""
        for connection in list(self.connections):
            self._read(connection)
        while True:
            try:
                connection, _ = self.socket.accept()
            except BlockingIOError:
                return self
            connection.setblocking(False)
            self.connections[connection] = protocol.Receiver()
            self._read(connection)

    def die(self):
        for connection in (self.socket, *self.connections):
            connection.close()

    def _read(self, connection):
        try:
            while not self._read_packet(connection):
                pass
        except BlockingIOError:
            return
        except protocol.RemoteProtocolError as error:
            self.errors.append(error.cause)
        del self.connections[connection]
        connection.close()

    def _read_packet(self, connection):
        packet, files, _, _ = socket.recv_fds(connection, protocol.MAX_PACKET_BYTES, 1)
        event = self.connections[connection].receive(packet, bool(files))
        if isinstance(event, protocol.Ended):
            self.ended.append(event._replace(body=os.pread(files[0], event.size, 0)) if files else event)
        for file in files:
            self.inodes.add(os.fstat(file).st_ino)
            os.close(file)
        return isinstance(event, (protocol.Ended, protocol.Closed))  # as Python 3.9 needs it
