"""Who may use a file: by its mode or, on Windows, by its access list."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

Use = Literal["read", "change", "enter"]

if sys.platform == "win32":
    import win32api
    import win32security

    _OTHERS = "S-1-1-0", "S-1-5-11", "S-1-5-32-545"  # Everyone, Authenticated Users, Users.
    _FILE_ALL_ACCESS = 0x1F_01FF
    _RIGHTS = {"read": 0x9000_0001, "change": 0x5000_0002}  # The right to the data, and the generic ones that hold it.

    def make_private(path: Path) -> None:
        """Give it a list that names only this user, and takes nothing from its folder."""
        token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
        user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
        (access := win32security.ACL()).AddAccessAllowedAce(win32security.ACL_REVISION, _FILE_ALL_ACCESS, user)
        parts = win32security.DACL_SECURITY_INFORMATION | win32security.PROTECTED_DACL_SECURITY_INFORMATION
        with suppress(win32security.error):  # A disk with FAT, such as a stick for backups, keeps no lists.
            win32security.SetNamedSecurityInfo(str(path), win32security.SE_FILE_OBJECT, parts, None, None, access, None)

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

    def make_private(path: Path) -> None:
        with suppress(PermissionError):  # A disk with FAT, such as a stick for backups, keeps no modes.
            path.chmod(0o600)

    def others_may(use: Use, path: Path) -> bool:
        with suppress(OSError):
            return bool(path.stat().st_mode & _BITS[use])
        return False

    def how_to_forbid(use: Use, path: Path) -> str:
        return f"chmod {'go-w' if use == 'change' else 'go-rwx'} {shlex.quote(str(path))}"
