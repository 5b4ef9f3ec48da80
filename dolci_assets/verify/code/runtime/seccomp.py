"""Filters that let a process compute, start threads and use files, and do nothing else.

There is no call to open a socket, start a process or a program, send a signal, trace, mount or
share memory. A call that is not listed fails as if the kernel lacked it.
"""

import ctypes
import errno
import os
import resource
import struct

from . import libc, syscalls

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _ERROR = 0x7FFF0000, 0x00050000
_DENY, _UNKNOWN = _ERROR | errno.EPERM, _ERROR | errno.ENOSYS
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_FILTER_MODE = 2

_CLONE_THREAD, _CLONE_NAMESPACES = 0x10000, 0x7E020000
_MAP_SHARED = _AF_UNIX = _SOCK_STREAM = 1
_DUPLICATE_OR_FLAGS = (0, 1, 2, 3, 4, 1030)
_TERMINAL_OR_FLAGS = (0x5401, 0x5413, 0x5421, 0x5450, 0x5451)

Code = list[bytes]


class SeccompFilter:
    def __init__(self, code: Code) -> None:
        self._code = ctypes.create_string_buffer(b"".join(code))
        self._program = struct.pack("HP", len(code), ctypes.addressof(self._code))

    def install(self) -> None:
        libc.prctl(libc.SET_SECCOMP, _FILTER_MODE, self._program)


def build_server_filter() -> SeccompFilter:
    _, architecture = _get_architecture()
    code = [
        _encode_instruction(_LOAD, _ARCHITECTURE_OFFSET),
        _encode_instruction(_IF_EQUAL, architecture, 1),
        _encode_instruction(_RETURN, _DENY),
    ]
    code += [_encode_instruction(_LOAD, _NUMBER_OFFSET), *_compile_guards(_build_guards())]
    code += _branch_on_syscalls(
        syscalls.ALLOWED | syscalls.FOR_SERVERS, [_encode_instruction(_RETURN, _ALLOW)]
    )
    code += _branch_on_syscalls(syscalls.IGNORED, [_encode_instruction(_RETURN, _ERROR)])
    return SeccompFilter([*code, _encode_instruction(_RETURN, _UNKNOWN)])


def build_job_filter() -> SeccompFilter:
    """Build the filter that stacks on the server's.

    Being short, it installs in a tenth of the time.
    """
    guards = {
        "clone": _allow_only_values(0, (_CLONE_THREAD,), _CLONE_THREAD),
        # A lower CPU limit would let a program kill itself in a way that looks like a machine
        # failure.
        "prlimit64": _reject_values(1, (resource.RLIMIT_CPU,)),
    }
    code = [
        _encode_instruction(_LOAD, _NUMBER_OFFSET),
        *_branch_on_syscalls(syscalls.FOR_SERVERS, [_encode_instruction(_RETURN, _DENY)]),
    ]
    return SeccompFilter([*code, *_compile_guards(guards), _encode_instruction(_RETURN, _ALLOW)])


def _get_architecture() -> tuple[int, int]:
    machine = os.uname().machine
    if machine not in _MACHINES or struct.calcsize("P") != 8:
        raise OSError(f"no system call filter for this Python on {machine}")
    return _MACHINES[machine]


def _compile_guards(guards: dict[str, Code]) -> Code:
    code = []
    for name, guard in guards.items():
        code += _branch_on_syscalls(
            {name: syscalls.GUARDED[name]}, [*guard, _encode_instruction(_RETURN, _ALLOW)]
        )
    return code


def _build_guards() -> dict[str, Code]:
    # Before Linux 6.2, Landlock lets a file be emptied by opening it for reading.
    truncating = (os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE), os.O_TRUNC | os.O_ACCMODE
    return {
        "open": _reject_values(1, *truncating),
        "openat": _reject_values(2, *truncating),
        "mmap": _allow_only_values(3, (0,), _MAP_SHARED),  # shared pages can outlive their mapping
        "clone": _allow_only_values(0, (0,), _CLONE_NAMESPACES),
        "fcntl": _allow_only_values(1, _DUPLICATE_OR_FLAGS),
        "ioctl": _allow_only_values(1, _TERMINAL_OR_FLAGS),
        "prlimit64": _allow_only_values(0, (0,)),
        # asyncio needs a pair. Unlike a datagram socket, it cannot send to an address.
        "socketpair": _allow_only_values(0, (_AF_UNIX,))
        + _allow_only_values(1, (_SOCK_STREAM,), 0xF),
    }


def _encode_instruction(
    operation: int, value: int, jump_if_true: int = 0, jump_if_false: int = 0
) -> bytes:
    return struct.pack("HBBI", operation, jump_if_true, jump_if_false, value)


def _branch_on_values(values: tuple[int, ...], then: Code) -> Code:
    *others, last = values
    jumps = [
        _encode_instruction(_IF_EQUAL, value, len(others) - index)
        for index, value in enumerate(others)
    ]
    return [*jumps, _encode_instruction(_IF_EQUAL, last, 0, len(then)), *then]


def _branch_on_syscalls(calls: syscalls.Numbers, then: Code) -> Code:
    column, _ = _get_architecture()
    numbers = (pair[column] for pair in calls.values())
    known = tuple(number for number in numbers if number is not None)
    return _branch_on_values(known, then) if known else []


def _load_argument(position: int, mask: int) -> Code:
    return [
        _encode_instruction(_LOAD, _ARGUMENTS_OFFSET + 8 * position),
        _encode_instruction(_AND, mask),
    ]


def _reject_values(position: int, values: tuple[int, ...], mask: int = 0xFFFFFFFF) -> Code:
    return _load_argument(position, mask) + _branch_on_values(
        values, [_encode_instruction(_RETURN, _DENY)]
    )


def _allow_only_values(position: int, values: tuple[int, ...], mask: int = 0xFFFFFFFF) -> Code:
    jumps = [
        _encode_instruction(_IF_EQUAL, value, len(values) - index)
        for index, value in enumerate(values)
    ]
    return [*_load_argument(position, mask), *jumps, _encode_instruction(_RETURN, _DENY)]
