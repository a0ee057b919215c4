"""A folder that the driver and its workers share. Only renames are relied on, so NFS will do.

A worker takes an order by moving it to its desk, a folder that only the driver makes and removes.
So one that the driver has given up on, or never knew of, can take nothing.
"""

import errno
import os
import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bornbench.harness.execution.launchers.orders import Order


@dataclass(frozen=True)
class Mailbox:
    folder: Path

    def create(self) -> None:
        self.folder.mkdir(mode=0o700)  # what is in it gets unpickled
        for name in "orders", "desks", "letters", "scratch":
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

    def desk(self, worker: int) -> Path:
        return self.folder / "desks" / str(worker)

    def post(self, ticket: int, order: Order) -> None:
        self._write(f"orders/{ticket}", order)

    def take(self, worker: int) -> tuple[int, Order] | None:
        """The oldest order that no other worker gets to first."""
        names = os.listdir(self.folder / "orders")  # noqa: PTH208 (far faster than paths)
        for name in sorted(filter(str.isdigit, names), key=int):
            with suppress(FileNotFoundError):
                (self.folder / "orders" / name).rename(self.desk(worker) / name)
                return int(name), self._read(f"desks/{worker}/{name}")
        return None

    def withdraw(self, ticket: int) -> bool:
        with suppress(FileNotFoundError):
            (self.folder / "orders" / str(ticket)).unlink()
            return True
        return False

    def release(self, worker: int, ticket: int) -> None:
        (self.desk(worker) / str(ticket)).unlink(missing_ok=True)

    def dismiss(self, worker: int) -> list[int]:
        """The tickets it still had. NFS may serve an old listing, but `rmdir` asks the server."""
        tickets = []
        while True:
            for file in self.desk(worker).iterdir():
                with suppress(FileNotFoundError):
                    file.unlink()
                    tickets.append(file.name)
            try:
                self.desk(worker).rmdir()
                return [int(name) for name in tickets if name.isdigit()]
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            time.sleep(0.1)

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
