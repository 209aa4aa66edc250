"""What one sandbox may use, and what a command is told when it wants more."""

import os
import platform
import re
import signal
from dataclasses import dataclass

MB = 1024 * 1024

# How a shell, Python, Node, Rust, Java and Go report it.
_FILE_TOO_LARGE = re.compile(
    r"File size limit exceeded|SIGXFSZ|\[Errno 27\]|EFBIG:|\(os error 27\)|IOException: File too large"
    r"|write \S+: file too large"
)


@dataclass(frozen=True)
class Limits:
    memory_mb: int
    # Threads count too, as they do for the kernel.
    processes: int
    file_mb: int

    @property
    def tmp_mb(self) -> int:
        return self.memory_mb // 2

    @property
    def shm_mb(self) -> int:
        return self.memory_mb // 4

    def rlimits(self, *, isolated: bool) -> dict[str, int]:
        """No RLIMIT_AS: Node, Go and Java reserve far more address space than they use."""
        limits = {"RLIMIT_FSIZE": self.file_mb * MB, "RLIMIT_CORE": 0}
        if isolated and kernel_counts_processes():
            # Above the watchdog's limit, so that the watchdog sees it passed and can say so.
            limits["RLIMIT_NPROC"] = 2 * self.processes
        return limits

    def out_of_memory(self) -> str:
        return (
            f"The sandbox went over its memory limit of {self.memory_mb:,} MB (SHIFTBOSS_SANDBOX_MEMORY_MB), "
            "so its processes were killed and /tmp was emptied."
        )

    def out_of_processes(self) -> str:
        return (
            f"The sandbox went over its limit of {self.processes:,} processes and threads "
            "(SHIFTBOSS_SANDBOX_PROCESSES), so they were killed and /tmp was emptied."
        )

    def out_of_scratch(self) -> str:
        return (
            f"/tmp is limited to {self.tmp_mb:,} MB and /dev/shm to {self.shm_mb:,} MB, a half and a quarter of "
            "SHIFTBOSS_SANDBOX_MEMORY_MB. One was full, so both were emptied and background processes were ended."
        )

    def file_too_large(self) -> str:
        return f"A file reached the size limit of {self.file_mb:,} MB (SHIFTBOSS_SANDBOX_FILE_MB)."


def hit_file_limit(exit_code: int, output: str) -> bool:
    if exit_code == 0:
        return bool(re.search(r"\d File size limit exceeded", output))  # bash, of a step that it went on from.
    return exit_code in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ) or bool(_FILE_TOO_LARGE.search(output))


def kernel_counts_processes() -> bool:
    """RLIMIT_NPROC never binds root, and before Linux 5.14 it counts the user's processes outside the sandbox too."""
    version = [int(number) for number in re.findall(r"\d+", platform.release())[:2]]
    return os.getuid() != 0 and version >= [5, 14]
