"""One of the installed executables, as a process."""

import json
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

from ament_index_python.packages import get_package_prefix


class Program:
    def __init__(
        self, name: str, parameters: Mapping[str, object], namespace: str = "/", wrapper: Sequence[object] = ()
    ) -> None:
        """TF and /clock go into the namespace too. `wrapper` is a command that is given this one to run."""
        executable = Path(get_package_prefix("duskloc_ros")) / "lib" / "duskloc_ros" / name
        command = [*wrapper, executable, "--ros-args", "-r", f"__ns:={namespace}"]
        for topic in ("tf", "tf_static", "clock"):
            command += ["-r", f"/{topic}:={topic}"]
        for key, value in parameters.items():
            command += ["-p", f"{key}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        self._log = NamedTemporaryFile(prefix=f"duskloc-{name}-")  # noqa: SIM115  it lives as long as this object
        self.process = subprocess.Popen([str(word) for word in command], stdout=self._log, stderr=subprocess.STDOUT)

    @property
    def output(self) -> str:
        return Path(self._log.name).read_text(errors="replace")

    @property
    def resident_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) * 1024 / 1e6

    @property
    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def stop(self) -> int:
        """Ctrl-C, and the exit status."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()
