"""One daemon's state folder. Throughout a write, the last whole checkpoint is on disk under one of two names."""

import fcntl
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from driftd.errors import InputError
from driftd.faults import faults
from driftd.state.checkpoint import Checkpoint, Damaged, Pieces

NEWEST, PREVIOUS, TOKEN, CONTACT = "checkpoint", "checkpoint.previous", "token", "address.json"


class Contact(NamedTuple):
    """How commands on this machine reach the daemon."""

    url: str
    fingerprint: str | None = None  # of its certificate, as SHA-256


class Keep(Protocol):
    """Where a daemon keeps its state: a folder, or in a cluster a topic."""

    path: Path  # where published files are found after `load`
    damage: str | None

    def load(self) -> Checkpoint | None: ...

    def save(self, checkpoint: Checkpoint) -> None: ...

    def publish(self, name: str, content: bytes) -> None: ...


class StateFolder:
    def __init__(self, path: Path) -> None:
        """Takes the lock, which ends with the process however that ends."""
        self.path = path
        self.damage: str | None = None  # why `load` fell back
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise InputError(f"state_dir: cannot write to {path}: {error.strerror}; choose another") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(self._lock)
            cause = "another driftd is using it" if isinstance(error, BlockingIOError) else error.strerror
            raise InputError(f"state_dir: cannot lock {path}: {cause}; each daemon needs its own") from None

    def load(self) -> Checkpoint | None:
        """None only if there has never been one: learning anew would take any drift for normal."""
        for path in (self.path / NEWEST, self.path / PREVIOUS):
            try:
                return Checkpoint.from_bytes(path.read_bytes())
            except FileNotFoundError:
                continue
            except Damaged as error:
                self.damage = f"{path} is damaged: {error}"
            except (OSError, InputError) as error:
                raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
        if self.damage:
            raise InputError(f"{self.damage}, and no other is whole; restore {self.path}, or remove it to start anew")
        return None

    def save(self, checkpoint: Checkpoint) -> None:
        """Durable on return. Raises OSError, and then the last checkpoint still stands."""
        draft = self._draft(NEWEST, checkpoint.pieces())
        with suppress(FileNotFoundError):
            (self.path / NEWEST).replace(self.path / (f"{NEWEST}.damaged" if self.damage else PREVIOUS))
        self.damage = None
        draft.replace(self.path / NEWEST)
        folder = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def token(self) -> str:
        """Made on first use. On a full disk it lasts only for this run."""
        if not (token := read_token(self.path)):
            token = secrets.token_urlsafe(32)
            self.publish(TOKEN, f"{token}\n".encode())
        return token

    def announce(self, contact: Contact) -> None:
        self.publish(CONTACT, json.dumps(contact._asdict()).encode())

    def close(self) -> None:
        with suppress(OSError):
            (self.path / CONTACT).unlink()
        os.close(self._lock)

    def publish(self, name: str, content: bytes) -> None:
        """Replace a file that the daemon can do without."""
        try:
            self._draft(name, [content]).replace(self.path / name)
        except OSError as error:
            faults.warning("Cannot write %s: %s", self.path / name, error.strerror)

    def _draft(self, name: str, content: Pieces) -> Path:
        path = self.path / f"{name}.new"
        try:
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.writelines(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            with suppress(OSError):  # give a full disk its room back
                path.unlink()
            raise
        return path


def read_token(folder: Path) -> str | None:
    return _text(folder / TOKEN)


def read_contact(folder: Path) -> Contact | None:
    text = _text(folder / CONTACT)
    return Contact(**json.loads(text)) if text else None


def _text(path: Path) -> str | None:
    try:
        return path.read_text("utf-8-sig", "replace").strip()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
