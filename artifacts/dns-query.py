"""Asks one DNS server for the address of a name, and prints it. Runs on a node, which has Python and no dig."""

import os
import socket
import struct
import sys

TRIES = 4
SECONDS_PER_TRY = 0.5
EXIT_TIMED_OUT = 75

server, name = sys.argv[1:3]
labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
# Header: a random id, recursion desired, one question. Question: type A, class IN.
query = os.urandom(2) + struct.pack("!5H", 0x0100, 1, 0, 0, 0) + labels + struct.pack("!B2H", 0, 1, 1)

fault: str | None = None
for _ in range(TRIES):
    # A new socket is a new flow, which the Service may send to another pod.
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.settimeout(SECONDS_PER_TRY)
        try:
            udp.connect((server, 53))
            udp.send(query)
            reply = udp.recv(512)
        except TimeoutError:
            continue
        except OSError as error:
            fault = str(error)
            continue
    flags, _, answers = struct.unpack("!3H", reply[2:8])
    # The first answer follows the question. Its data is 4 bytes long, after type A, class IN and a TTL.
    record = reply.find(b"\x00\x01\x00\x01", len(query))
    if reply[:2] == query[:2] and answers > 0 and record > 0:
        print(socket.inet_ntoa(reply[record + 10 : record + 14]))
        sys.exit(0)
    fault = f"no address in its reply (code {flags & 15})"
sys.exit(fault or EXIT_TIMED_OUT)
