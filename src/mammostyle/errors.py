"""The error that a user can mend, and the machine's failures told as one."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

_FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# These say something of the file. Any other, such as EIO or ESTALE, may be gone at the next try.
_LASTING = (
    *(errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ELOOP),
    *(errno.ENAMETOOLONG, errno.EINVAL, errno.EOVERFLOW, errno.EEXIST, errno.EROFS),
)
# As torch words it on a CPU and on a GPU, and as joblib and a DataLoader report a killed worker.
_NO_MEMORY = re.compile(
    r"can't allocate memory|not enough memory|out of memory|bad_alloc|SIGKILL|by signal: Killed"
)


class UserError(Exception):
    """A mistake in the input or the settings; the command line prints it without a traceback.

    The message names the file or key, the value and the fix.
    """


class Faults:
    """Gathers the UserErrors of independent checks, so that one attempt shows them all."""

    def __init__(self) -> None:
        self.found: list[str] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Note a UserError of this block, and go on after it."""
        try:
            yield
        except UserError as error:
            messages = error.faults if isinstance(error, _Several) else [str(error)]
            self.found += [each for each in messages if each not in self.found]

    def raise_any(self) -> None:
        """Raise one UserError with all that were noted."""
        if self.found:
            raise _Several(self.found) if len(self.found) > 1 else UserError(self.found[0])


class _Several(UserError):
    def __init__(self, faults: list[str]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        items = [f"{n}. " + each.replace("\n", "\n   ") for n, each in enumerate(self.faults, 1)]
        return "\n\n".join([f"{len(items)} things need mending.", *items])


def stop_if_passing(error: BaseException, path: object) -> None:
    """Raise if reading `path` failed through the machine's fault, and not the file's.

    To leave such a file out would give a result that the same command does not give again. What
    is raised is no UserError, so that nothing takes it for a verdict on the file.
    """
    if isinstance(error, OSError) and _may_pass(error):
        raise OSError(error.errno, error.strerror, str(path)) from error
    if _lacks_memory(error):
        raise error


def _may_pass(error: OSError) -> bool:
    return bool(error.strerror) and error.errno not in _LASTING


def _lacks_memory(error: BaseException) -> bool:
    worded = isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error))
    return isinstance(error, MemoryError) or bool(worded)


@contextmanager
def explained() -> Iterator[None]:
    """Turn a full disk, a lack of memory, a loop of links and any OSError into a UserError."""
    try:
        yield
    except OSError as error:
        if error.errno in _FULL_DISK:
            raise UserError(
                f"{error.filename or 'A file'} could not be written: the disk is full, or a quota "
                f"is reached ({error.strerror}). Free space in output_dir, cache_dir and TMPDIR, "
                "and repeat the command."
            ) from error
        advice = ". Repeat the command. If that fails too, restore the file or move it away."
        raise UserError(f"{error}{advice * bool(error.filename and _may_pass(error))}") from error
    except (MemoryError, RuntimeError) as error:
        if _lacks_memory(error):
            detail = str(error).partition("\n")[0][:300]
            raise UserError(
                f"Out of memory. {detail}\nLower data.batch_size, metrics.batch_size, tiles.size "
                "or workers, or give the job more memory."
            ) from error
        if str(error).startswith("Symlink loop"):  # From Path.resolve.
            raise UserError(f"{error}: that link leads back to itself. Mend it.") from error
        raise
