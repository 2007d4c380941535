"""Looks, from outside the product, for what a tracer may have left in a process or the kernel."""
import contextlib
import ctypes
import fcntl
import functools
import json
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

LIBBPF = ctypes.CDLL("libbpf.so.1")


def file_mappings(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, rights, offset, _, inode, *path = line.split()
        if inode != "0":
            start, end = (int(part, 16) for part in span.split("-"))
            yield span, start, end, rights, int(offset, 16), path[0]


def has_traps(pid):
    """Whether any code in memory differs from its file."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for span, start, end, rights, offset, _ in file_mappings(pid):
            if "x" in rights:
                with open(f"/proc/{pid}/map_files/{start:x}-{end:x}", "rb") as file:
                    file.seek(offset)
                    original = file.read(end - start)
                memory.seek(start)
                if memory.read(len(original)) != original:
                    return True
    return False


@functools.cache
def semaphores_of(path):
    """Their addresses; and whether the file is loaded at any address."""
    notes = subprocess.run(["readelf", "-nhW", path], capture_output=True, text=True).stdout
    return {int(address, 16) for address in re.findall(r"Semaphore: (\w+)", notes)} - {0}, bool(
        re.search(r"Type: +DYN", notes))


def raised_semaphores(pid):
    """The number of USDT semaphores, in the executable and its libraries, that are not zero."""
    raised = 0
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for _, start, _, _, offset, path in file_mappings(pid):
            addresses, movable = semaphores_of(path) if offset == 0 else ((), False)
            raised += sum(memory.seek(start * movable + address) and memory.read(2) != b"\0\0"
                          for address in addresses)
    return raised


def bpf_objects_of(pid):
    """The (kind, id) of each BPF program, map and link that a process holds."""
    found = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            fields = dict(line.split(":", 1) for line in info.read_text().splitlines()
                          if ":" in line)
        except OSError:  # closed meanwhile
            continue
        found |= {(kind, int(fields[kind + "_id"])) for kind in ("prog", "map", "link")
                  if kind + "_id" in fields}
    return found


def clock_ids_of(pid):
    """The kernel's numbers for them, since a new clock may get the descriptor of a closed one."""
    pidfd_getfd, get_id = 438, 0x80082407
    pidfd, found = os.pidfd_open(pid), set()
    for number in clocks_of(pid):
        with contextlib.suppress(OSError, ValueError):  # closed meanwhile
            with open(ctypes.CDLL(None).syscall(pidfd_getfd, pidfd, int(number), 0), "rb") as copy:
                found.add(fcntl.ioctl(copy, get_id, bytes(8)))
    os.close(pidfd)
    return found


def clocks_of(pid):
    """A tracer's descriptors of perf events."""
    found = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            if link.readlink().name == "anon_inode:[perf_event]":
                found.add(link.name)
    return found


def described(kind):
    """bpftool's entry for each program, map or link in the kernel, by its (kind, id)."""
    done = subprocess.run(["/usr/sbin/bpftool", "-j", kind, "show"], capture_output=True)
    return {(kind, entry["id"]): entry for entry in json.loads(done.stdout or "[]")
            if "id" in entry}


def still_alive(objects):
    alive = described("prog") | described("map") | described("link")
    return [alive[key] for key in objects if key in alive]


def glance_at_map(number):
    """Opens a map by its id and closes it, as a monitor that lists maps does."""
    descriptor = LIBBPF.bpf_map_get_fd_by_id(number)
    if descriptor >= 0:
        os.close(descriptor)


def machine_code(program):
    """What the kernel compiled for a program, given as its entry in described("prog")."""
    code = ctypes.create_string_buffer(program["bytes_jited"])
    # The head of struct bpf_prog_info, with jited_prog_len and jited_prog_insns.
    info = ctypes.create_string_buffer(struct.pack("16xI4xQ", len(code), ctypes.addressof(code)))
    descriptor = LIBBPF.bpf_prog_get_fd_by_id(program["id"])
    LIBBPF.bpf_obj_get_info_by_fd(descriptor, info, ctypes.byref(ctypes.c_uint32(32)))
    os.close(descriptor)
    assert any(code.raw), "the kernel hides its code: lower kernel.kptr_restrict"
    return code.raw


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def family_of(pid):
    """A process, and all that any of its threads have started, parents first."""
    family = [pid]
    for member in family:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for listing in Path(f"/proc/{member}/task").glob("*/children"):
                family += map(int, listing.read_text().split())
    return family


def pidfds_of(pids):
    """Descriptors of those that still exist: they signal no other, and are readable at the end."""
    opened = []
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            opened.append(os.pidfd_open(pid))
    return opened


def kill_all(pidfds):
    for pidfd in pidfds:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        os.close(pidfd)


def cpu_seconds(pid):
    """Of its main thread."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
