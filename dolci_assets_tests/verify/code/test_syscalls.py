import ctypes
import ctypes.util

import pytest

from dolci_assets.verify.code.runtime import syscalls


@pytest.mark.parametrize(("column", "machine"), [(0, 0xC000003E), (1, 0xC00000B7)])
def test_syscall_numbers_match_libseccomp(column, machine):
    library = ctypes.util.find_library("seccomp") or pytest.skip("no libseccomp")
    resolve = ctypes.CDLL(library).seccomp_syscall_resolve_name_arch
    table = syscalls.ALLOWED | syscalls.IGNORED | syscalls.GUARDED | syscalls.FOR_SERVERS
    for name, numbers in table.items():
        number = resolve(ctypes.c_uint32(machine), name.encode())
        assert numbers[column] == (number if number >= 0 else None), name
