"""Holds each packet that this network namespace sends out, for as many milliseconds as the argument says.

It works through a TUN device, since not every kernel has netem. The device and its route go when the program ends.
"""

import collections
import fcntl
import os
import select
import struct
import subprocess
import sys
import time

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
ROUTING = """link set dev delay up txqueuelen 10000
route add default dev delay table 50
rule add iif lo lookup 50
"""
# A packet comes back with our own address as its source, and is forwarded by the main table.
SETTINGS = ["ip_forward=1", "conf.delay.accept_local=1", "conf.all.rp_filter=0", "conf.delay.rp_filter=0"]

delay = int(sys.argv[1]) / 1000
device = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", b"delay", IFF_TUN | IFF_NO_PI))
subprocess.run(["sysctl", "-qw", *("net.ipv4." + setting for setting in SETTINGS)], check=True)
subprocess.run(["ip", "-batch", "-"], input=ROUTING, text=True, check=True)
print("ready", flush=True)

held = collections.deque()
while True:
    readable, _, _ = select.select([device, sys.stdin], [], [], max(0, held[0][0] - time.monotonic()) if held else None)
    if sys.stdin in readable:
        break
    if readable:
        held.append((time.monotonic() + delay, os.read(device, 65536)))
    while held and held[0][0] <= time.monotonic():
        os.write(device, held.popleft()[1])
subprocess.run(["ip", "rule", "delete", "iif", "lo", "lookup", "50"], check=True)
