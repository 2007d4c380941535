"""Writes jitdump files and counts their records, from perf's layout and without vmscope."""
import struct

KINDS = ["load", "move", "debug_info", "close", "unwinding_info", "unknown"]
V8 = 0xdeadbeef


class Dump:
    def __init__(self, order="<", pid=41, flags=0, reserved=0, extra=b""):
        self.order, self.pid = order, pid
        self.header = self.pack("IIIIIIQQ", 0x4a695444, 1, 40 + len(extra), 62, reserved, pid, 0,
                                flags) + extra

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, time, body=b""):
        return self.pack("IIQ", kind, 16 + len(body), time) + body

    def load(self, time, address, size, name, index=7):
        name = name if isinstance(name, bytes) else name.encode()
        fields = self.pack("IIQQQQ", self.pid, self.pid, address, address, size, index)
        return self.record(0, time, fields + name + b"\0" + b"\x90" * size)

    def move(self, time, old, new, size, index=7):
        return self.record(1, time,
                           self.pack("IIQQQQQ", self.pid, self.pid, new, old, new, size, index))

    def lines(self, time, address, entries):
        """Each entry is (address, line, column, file)."""
        table = b"".join(self.pack("QII", *entry[:3]) + entry[3] + b"\0" for entry in entries)
        return self.record(2, time, self.pack("QQ", address, len(entries)) + table)


def count_records(path):
    data, counts = path.read_bytes(), dict.fromkeys(KINDS, 0)
    if path.suffix == ".map":
        return {**counts, "load": data.count(b"\n")}
    offset = struct.unpack_from("<I", data, 8)[0]
    while offset < len(data):
        kind, size = struct.unpack_from("<II", data, offset)
        counts[KINDS[min(kind, 5)]] += 1
        offset += size
    return counts
