"""Who the enclosure's users are on the machine. None of them is ever the machine's root."""

import os
import pwd
import shutil
import stat
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reactor.lab.nodes.supplies import SEARCH_PATH
from reactor.lab.programs import LabError

_COUNT = 65536  # the image's user is 65532, and a pod's sandbox may run as 65535
_UNASSIGNED = 1_900_000_000  # above the ranges of useradd and of systemd's containers


@dataclass(frozen=True)
class Identity:
    """Each map is rows of an id inside, an id outside and a count."""

    users: list[tuple[int, int, int]]
    groups: list[tuple[int, int, int]]

    def give_to(self, process: int) -> None:
        for kind, rows in (("uid", self.users), ("gid", self.groups)):
            if os.geteuid() == 0:
                text = "".join(f"{inside} {outside} {count}\n" for inside, outside, count in rows)
                Path(f"/proc/{process}/{kind}_map").write_text(text)
            else:
                tool = shutil.which(f"new{kind}map", path=SEARCH_PATH) or f"new{kind}map"
                numbers = (str(number) for row in rows for number in row)
                subprocess.run([tool, str(process), *numbers], check=True)


def choose_identity() -> Identity:
    if os.geteuid() == 0:
        return Identity([(0, _UNASSIGNED, _COUNT)], [(0, _UNASSIGNED, _COUNT)])
    return Identity(
        [(0, os.geteuid(), 1), (1, _first_subordinate(Path("/etc/subuid")), _COUNT)],
        [(0, os.getegid(), 1), (1, _first_subordinate(Path("/etc/subgid")), _COUNT)],
    )


def uncover(folders: Iterable[Path]) -> None:
    """For root, in a mount namespace of its own: let a user with no rights read these folders.

    A closed folder above them, such as /root, is covered by an empty one that holds only them.
    """
    wanted = sorted({folder.resolve() for folder in folders})
    hidden = {folder: above for folder in wanted if (above := _closed_above(folder))}
    handles = {folder: os.open(folder, os.O_PATH) for folder in hidden}
    for above in set(hidden.values()):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", above], check=True)
    for folder, handle in handles.items():
        folder.mkdir(parents=True, exist_ok=True)
        source = f"/proc/{os.getpid()}/fd/{handle}"
        subprocess.run(["mount", "--no-canonicalize", "--bind", source, folder], check=True)
        os.close(handle)


def _closed_above(folder: Path) -> Path | None:
    closed = (
        above for above in reversed(folder.parents) if not above.stat().st_mode & stat.S_IXOTH
    )
    return next(closed, None)


def _first_subordinate(file: Path) -> int:
    user = pwd.getpwuid(os.geteuid())
    for line in file.read_text().splitlines() if file.exists() else ():
        match line.split(":"):
            case [owner, first, count] if owner in (user.pw_name, str(user.pw_uid)):
                if int(count) >= _COUNT:
                    return int(first)
    raise LabError(
        f"real nodes need {_COUNT} subordinate ids for {user.pw_name} in {file}; root can give "
        "them with usermod --add-subuids and --add-subgids"
    )
