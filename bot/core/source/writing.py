"""Writes edited files back to a directory: all of them or none.

A file is replaced in one step by a draft that has its owner, group, mode and extended attributes. As when Git checks a
file out, another hard link to it keeps the old text, so nothing changes that was not proved. No symbolic link is
followed. A new file belongs to the owner of its directory, since preflux may be root in a container.
"""

from __future__ import annotations

import os
import secrets
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.core.source.tree import Tree


def write_changes(root: Path, before: Tree, after: Tree) -> None:
    """Writes what `after` changes. The old texts are copied first, so that a rollback needs no free disk space."""
    ready: list[tuple[Path, Path, Path | None]] = []
    try:
        with ExitStack() as drafts, ExitStack() as undo:
            for name in after.changed_since(before):
                target, old = root / name, before.files[name].blob.data if name in before.files else None
                _refuse_another_file(target, root.resolve() / name, old)
                new = _draft(target, after.files[name].blob.data, drafts)
                ready.append((target, new, None if old is None else _draft(target, old, drafts)))
            for target, new, backup in ready:
                _put(new, target)
                undo.callback(_put, backup, target)
            undo.pop_all()
    except OSError as error:
        raise PrefluxError(f"cannot write {target} ({error.strerror}), so no file was changed") from None


def _refuse_another_file(target: Path, real: Path, known: bytes | None) -> None:
    if target.resolve() != real:
        raise PrefluxError(f"the way to {target} is a symbolic link, so no file was changed")
    if known is None and target.exists():
        raise PrefluxError(f"a fix would make {target}, which exists outside Git, so no file was changed")
    if known is not None and (not target.exists() or target.read_bytes() != known):
        raise PrefluxError(f"{target} changed while preflux was working, so no file was changed; run it again")


def _draft(target: Path, data: bytes, drafts: ExitStack) -> Path:
    draft, exists = target.with_name(f".preflux-{secrets.token_hex(8)}"), target.exists()
    owner = (target if exists else target.parent).stat()
    with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600 if exists else 0o666)) as file:
        drafts.callback(draft.unlink, missing_ok=True)
        file.write(data)
        file.flush()
        with suppress(OSError):  # only root may give a file away; `_put` sees whether this did
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        os.fsync(file.fileno())
    if exists:
        shutil.copystat(target, draft)
        os.utime(draft)  # with the old time, Git could miss the edit
    return draft


def _put(draft: Path | None, target: Path) -> None:
    """With no draft, the file is deleted."""
    if draft is None:
        target.unlink()
    elif not target.exists() or _owner(draft) == _owner(target):
        draft.replace(target)
    else:  # the file is another user's, and stays so only if it is written in place
        with target.open("r+b", buffering=0) as file:
            old, new = file.readall(), draft.read_bytes()
            try:
                _overwrite(file.fileno(), new)
            except BaseException:
                _overwrite(file.fileno(), old)
                raise


def _overwrite(descriptor: int, data: bytes) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, data[done:], done)
    os.ftruncate(descriptor, len(data))


def _owner(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_uid, status.st_gid
