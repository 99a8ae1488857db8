"""What other users of this machine may do with a file, by its mode or, on Windows, by its access list."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

Use = Literal["read", "change", "enter"]

if sys.platform == "win32":
    import win32security

    _OTHERS = "S-1-1-0", "S-1-5-11", "S-1-5-32-545"  # Everyone, Authenticated Users, Users.
    _RIGHTS = {"read": 0x9000_0001, "change": 0x5000_0002}  # The right to the data, and the generic ones that hold it.

    def others_may(use: Use, path: Path) -> bool:
        if use == "enter":
            return True  # Windows checks only the file's own list, and none of the folders above it.
        with suppress(win32security.error):
            descriptor = win32security.GetFileSecurity(str(path), win32security.DACL_SECURITY_INFORMATION)
            if (access := descriptor.GetSecurityDescriptorDacl()) is None:
                return True
            return any(
                kind == win32security.ACCESS_ALLOWED_ACE_TYPE
                and rights & _RIGHTS[use]
                and win32security.ConvertSidToStringSid(who) in _OTHERS
                for (kind, _), rights, *_, who in map(access.GetAce, range(access.GetAceCount()))
            )
        return False

    def how_to_forbid(use: Use, path: Path) -> str:
        others = " ".join(f"*{each}" for each in _OTHERS)
        return f'icacls "{path}" /inheritance:d, and then icacls "{path}" /remove:g {others}'

else:
    _BITS = {"read": 0o044, "change": 0o002, "enter": 0o011}

    def others_may(use: Use, path: Path) -> bool:
        with suppress(OSError):
            return bool(path.stat().st_mode & _BITS[use])
        return False

    def how_to_forbid(use: Use, path: Path) -> str:
        return f"chmod {'go-w' if use == 'change' else 'go-rwx'} {shlex.quote(str(path))}"
