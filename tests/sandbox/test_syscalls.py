"""The filters for both architectures, run in a small BPF interpreter.

System call numbers are those of the kernel's headers.
"""

import errno
import operator
import struct

import pytest

from forgerl_envs.sandbox.syscalls import compile_filter

pytestmark = pytest.mark.usefixtures("confined")

ARCHITECTURES = {"X86_64": 0xC000003E, "AARCH64": 0xC00000B7}
ALLOW, NOTIFY, KILL, FAIL = 0x7FFF0000, 0x7FC00000, 0x80000000, 0x50000
JUMPS = {0x15: operator.eq, 0x25: operator.gt, 0x35: operator.ge, 0x45: operator.and_}
THREAD = 0x3D0F00


def verdict(program, architecture, number, *arguments):
    data = struct.pack("<II7Q", number, architecture, 0, *arguments, *[0] * (6 - len(arguments)))
    counter = register = 0
    while True:
        code, if_true, if_false, constant = struct.unpack_from("<HBBI", program, 8 * counter)
        counter += 1
        if code == 0x06:
            return constant
        if code == 0x20:
            (register,) = struct.unpack_from("<I", data, constant)
        elif code == 0x54:
            register &= constant
        elif code == 0x05:
            counter += constant
        else:
            counter += if_true if JUMPS[code](register, constant) else if_false


CALLS = {
    "read": ((0, 63), (), ALLOW),
    "openat": ((257, 56), (0, 0, 0o1101), ALLOW),
    "openat to read and truncate": ((257, 56), (0, 0, 0o1000), FAIL | errno.ENOSYS),
    "private mmap": ((9, 222), (0, 0, 3, 0x22), ALLOW),
    "shared anonymous mmap": ((9, 222), (0, 0, 3, 0x21), FAIL | errno.ENOSYS),
    "socket": ((41, 198), (2, 1), FAIL | errno.EPERM),
    "kill": ((62, 129), (1, 9), FAIL | errno.EPERM),
    "ptrace": ((101, 117), (), FAIL | errno.ENOSYS),
    "io_uring_setup": ((425, 425), (), FAIL | errno.ENOSYS),
    "clone3": ((435, 435), (), FAIL | errno.ENOSYS),
    "clone a thread": ((56, 220), (THREAD,), NOTIFY),
    "clone a namespace": ((56, 220), (0x10000011,), FAIL | errno.ENOSYS),
}


@pytest.mark.parametrize(("place", "name"), list(enumerate(ARCHITECTURES)))
def test_the_filter_gives_the_same_verdicts_on_each_architecture(place, name):
    program = compile_filter(True, name)
    verdicts = {
        call: verdict(program, ARCHITECTURES[name], numbers[place], *arguments)
        for call, (numbers, arguments, _) in CALLS.items()
    }
    assert verdicts == {call: expected for call, (_, _, expected) in CALLS.items()}
    closed, clone = compile_filter(False, name), (56, 220)[place]
    assert verdict(closed, ARCHITECTURES[name], clone, THREAD) == FAIL | errno.EAGAIN


def test_calls_in_another_instruction_set_end_the_program():
    program = compile_filter(False, "X86_64")
    assert verdict(program, 0x40000003, 3) == KILL
    assert verdict(program, ARCHITECTURES["X86_64"], 0x40000000) == KILL
