"""The few file system calls that a commit needs, for local folders and for Hadoop URIs."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from filelock import FileLock
from pyarrow import fs

from searchsignals.errors import UserError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

LEASE_SECONDS = 60


@dataclass(frozen=True)
class Entry:
    """A file or folder. Its path is relative to the store's root."""

    path: str
    is_file: bool
    size: int

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Store(Protocol):
    """A folder on a file system whose renames are atomic. Paths are relative to it."""

    def uri(self, path: str) -> str:
        """The path as Spark takes it."""

    def direct(self) -> tuple[fs.FileSystem, str]:
        """Arrow's handle on the same storage, which a Python task can use, and the root's path there."""

    def exists(self, path: str) -> bool: ...

    def list(self, path: str) -> list[Entry]:
        """The entries of a folder, and none if it is missing."""

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, data: bytes) -> None:
        """Write a file, making its parents."""

    def move(self, source: str, target: str) -> None:
        """Rename to a path that does not exist, making its parents."""

    def delete(self, path: str) -> None:
        """Remove a file or a whole folder, if it is there."""

    def lock(self, path: str) -> AbstractContextManager[Any]:
        """Wait for a lock that a dead process does not keep."""


def local_path(location: str | Path) -> Path | None:
    """The absolute path of a location, or None if it is on another file system."""
    text = str(location)
    if text.startswith("file:/"):
        return Path("/" + text.removeprefix("file:").lstrip("/"))
    return None if re.match(r"[a-zA-Z][\w+.-]+:/", text) else Path(text).expanduser().absolute()


def open_store(location: str | Path, spark: Callable[[], SparkSession]) -> Store:
    """`spark` is called only for a location that is not local."""
    path = local_path(location)
    return LocalStore(path) if path else HadoopStore(str(location), spark())


class LocalStore:
    """A local or mounted folder, which needs no JVM."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._files = fs.LocalFileSystem()

    def uri(self, path: str) -> str:
        return f"file://{self.root / path}"

    def direct(self) -> tuple[fs.FileSystem, str]:
        return self._files, str(self.root)

    def exists(self, path: str) -> bool:
        return self._type(path) != fs.FileType.NotFound

    def list(self, path: str) -> list[Entry]:
        found = self._files.get_file_info(fs.FileSelector(str(self.root / path), allow_not_found=True))
        return [Entry(f"{path}/{info.base_name}".lstrip("/"), info.is_file, info.size or 0) for info in found]

    def read(self, path: str) -> bytes:
        with self._files.open_input_file(str(self.root / path)) as file:
            return file.read()

    def write(self, path: str, data: bytes) -> None:
        with self._files.open_output_stream(self._with_parents(path), compression=None) as file:
            file.write(data)

    def move(self, source: str, target: str) -> None:
        self._files.move(str(self.root / source), self._with_parents(target))

    def delete(self, path: str) -> None:
        kind = self._type(path)
        if kind == fs.FileType.Directory:
            self._files.delete_dir(str(self.root / path))
        elif kind == fs.FileType.File:
            self._files.delete_file(str(self.root / path))

    def lock(self, path: str) -> FileLock:
        return FileLock(self._with_parents(path))

    def _type(self, path: str) -> fs.FileType:
        return self._files.get_file_info(str(self.root / path)).type

    def _with_parents(self, path: str) -> str:
        self._files.create_dir(str((self.root / path).parent))
        return str(self.root / path)


class HadoopStore:
    """A folder on any file system that the Spark application can reach."""

    def __init__(self, root: str, spark: SparkSession) -> None:
        from py4j.protocol import Py4JJavaError

        # PySpark has no public handle on Hadoop's FileSystem.
        self._hadoop: Any = spark._jvm.org.apache.hadoop  # type: ignore[union-attr]
        self._root = root.rstrip("/")
        try:
            self._files = self._path("").getFileSystem(spark._jsc.hadoopConfiguration())
        except Py4JJavaError as error:
            raise UserError(
                f"Spark cannot open this location ({error.java_exception.getMessage()}); "
                "add that file system's connector to Spark, or use a local path"
            ) from None

    def uri(self, path: str) -> str:
        return f"{self._root}/{path}"

    def direct(self) -> tuple[fs.FileSystem, str]:
        # Arrow knows neither a viewfs mount table nor the name s3a.
        target = self._files.resolvePath(self._path("")).toUri()
        scheme, path = target.getScheme(), target.getPath().rstrip("/")
        try:
            address = f"{'s3' if scheme == 's3a' else scheme}://{target.getAuthority() or ''}/"
            files, bucket = fs.FileSystem.from_uri(address)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Arrow cannot open {scheme}:// locations ({error}); use a mounted folder, "
                "or hdfs:// with libhdfs installed on the driver and the executors"
            ) from None
        return files, bucket.rstrip("/") + path

    def exists(self, path: str) -> bool:
        return self._files.exists(self._path(path))

    def list(self, path: str) -> list[Entry]:
        found = self._files.listStatus(self._path(path)) if self.exists(path) else []
        return [
            Entry(f"{path}/{status.getPath().getName()}".lstrip("/"), status.isFile(), status.getLen())
            for status in found
        ]

    def read(self, path: str) -> bytes:
        stream = self._files.open(self._path(path))
        try:
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    def write(self, path: str, data: bytes) -> None:
        stream = self._files.create(self._path(path))
        stream.write(data)
        stream.close()

    def move(self, source: str, target: str) -> None:
        self._files.mkdirs(self._path(target).getParent())
        if not self._files.rename(self._path(source), self._path(target)):
            raise OSError(f"could not rename {source} to {target}")

    def delete(self, path: str) -> None:
        self._files.delete(self._path(path), True)

    @contextmanager
    def lock(self, path: str) -> Iterator[None]:
        """A file that its holder keeps touching. One left untouched for a lease is taken over."""
        while not self._claim(path):
            time.sleep(0.2)
        released = threading.Event()

        def renew() -> None:
            while not released.wait(LEASE_SECONDS / 6):
                self._files.setTimes(self._path(path), int(time.time() * 1000), -1)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            released.set()
            self.delete(path)

    def _claim(self, path: str) -> bool:
        from py4j.protocol import Py4JJavaError

        try:
            if self._files.createNewFile(self._path(path)):
                return True
            touched_ms = self._files.getFileStatus(self._path(path)).getModificationTime()
        except Py4JJavaError as error:
            lost_a_race = re.search(
                "AlreadyExists|AlreadyBeingCreated|FileNotFound", str(error.java_exception)
            )
            if not lost_a_race:
                raise
            return False
        # Of all who saw this lease run out, only the one who makes its marker may remove the lock.
        expired = time.time() - touched_ms / 1000 > LEASE_SECONDS
        if expired and self._files.createNewFile(self._path(f"{path}.expired-{touched_ms}")):
            self.delete(path)
        return False

    def _path(self, path: str) -> Any:
        return self._hadoop.fs.Path(self.uri(path))
