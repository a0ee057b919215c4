"""A folder that the driver and its workers share. Only renames are relied on, so NFS will do."""

import os
import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bornbench.harness.launchers.orders import Order


@dataclass(frozen=True)
class Mailbox:
    folder: Path

    def create(self) -> None:
        self.folder.mkdir(mode=0o700)  # what is in it gets unpickled
        for name in "orders", "taken", "letters", "scratch":
            (self.folder / name).mkdir()
        self.beat()

    def beat(self) -> None:
        """Shows that the driver lives. Writing there also ends NFS's caching of the listing."""
        self._write("letters/beat", time.time())

    def last_beat(self) -> float | None:
        try:
            return self._read("letters/beat")
        except OSError:
            return None

    def post(self, ticket: int, order: Order) -> None:
        self._write(f"orders/{ticket}", order)

    def take(self, worker: int) -> tuple[int, Order] | None:
        """The oldest order that no other worker gets to first."""
        names = os.listdir(self.folder / "orders")  # noqa: PTH208 (far faster than paths)
        for ticket in sorted(int(name) for name in names if name.isdigit()):
            ours = f"taken/{worker}"
            with suppress(FileNotFoundError):
                (self.folder / "orders" / str(ticket)).rename(self.folder / f"{ours}-{ticket}")
                return ticket, self._read(f"{ours}-{ticket}")
        return None

    def withdraw(self, ticket: int) -> bool:
        with suppress(FileNotFoundError):
            (self.folder / "orders" / str(ticket)).unlink()
            return True
        return False

    def taken_by(self, worker: int) -> list[int]:
        files = (self.folder / "taken").glob(f"{worker}-*")
        return [int(file.name.partition("-")[2]) for file in files]

    def release(self, worker: int, ticket: int) -> None:
        (self.folder / "taken" / f"{worker}-{ticket}").unlink(missing_ok=True)

    def send(self, worker: int, number: int, letter: Any) -> None:
        self._write(f"letters/{worker}-{number}", letter)

    def letters(self, expected: dict[int, int]) -> Iterator[tuple[int, Any]]:
        """Each worker's, in order. `expected` holds the number of its next one, and is advanced."""
        names = set(os.listdir(self.folder / "letters"))  # noqa: PTH208
        for worker in list(expected):
            while worker in expected and (name := f"{worker}-{expected[worker]}") in names:
                letter = self._read(f"letters/{name}")
                (self.folder / "letters" / name).unlink()
                expected[worker] += 1
                yield worker, letter

    def _write(self, name: str, value: Any) -> None:
        draft = self.folder / f"{name}.part"
        draft.write_bytes(pickle.dumps(value))
        draft.replace(self.folder / name)

    def _read(self, name: str) -> Any:
        return pickle.loads((self.folder / name).read_bytes())
