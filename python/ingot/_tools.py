"""Runs the command-line tools that are installed inside this package."""

import json
import logging
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]
Flag = bool | int | float | PathLike | Sequence[PathLike] | None
#: One line of a tool's -json-fd output.
Record = dict[str, Any]
#: Scores the directory of outputs that the tuner names.
MetricCallback = Callable[[Path], float]

BIN = Path(__file__).parent / "bin"

_TERMINATION_TIMEOUT_SECONDS = 2

_logger = logging.getLogger("ingot")


class Error(Exception):
    """A tool or a bundle rejected its input. The text is the tool's own message."""


def format_flags(options: Mapping[str, Flag]) -> list[str]:
    """max_ram=4096 becomes -max-ram=4096. A list repeats its flag, and None omits it."""
    return [
        f"-{name.replace('_', '-')}={str(value).lower() if isinstance(value, bool) else value}"
        for name, values in options.items()
        for value in (values if isinstance(values, list | tuple) else [values])
        if value is not None
    ]


def _receive_records(channel: socket.socket, metric: MetricCallback | None) -> list[Record]:
    """Logs messages and answers metric requests until the tool exits. Returns its results and errors."""
    records = []
    with channel.makefile("rb") as lines:
        for record in map(json.loads, lines):
            if record["type"] == "metric_request" and metric:
                reply = json.dumps({"score": metric(Path(record["directory"]))})
                # If the tool has died, its exit status is the error to report.
                with suppress(BrokenPipeError):
                    channel.sendall(f"{reply}\n".encode())
                continue
            if record["type"] in ("result", "error"):
                records.append(record)
            if record["type"] != "error":
                _logger.log(logging.WARNING if record["type"] == "warning" else logging.INFO, "%s", record["text"])
    return records


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    """SIGTERM comes first, so that the tool can delete its temporary files."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_TERMINATION_TIMEOUT_SECONDS)
    process.kill()


def run_tool(tool: str, flags: Iterable[str], metric: MetricCallback | None = None) -> list[Record]:
    """Returns the tool's result records, or raises its error."""
    channel, tool_channel = socket.socketpair()
    channel.settimeout(None)
    tool_channel.settimeout(None)
    with channel, tempfile.TemporaryFile("w+", errors="replace") as output_file:
        with tool_channel:
            process = subprocess.Popen(
                [BIN / tool, f"-json-fd={tool_channel.fileno()}", *flags],
                stdin=subprocess.DEVNULL,
                stdout=output_file,
                stderr=subprocess.STDOUT,
                pass_fds=[tool_channel.fileno()],
            )
        with process:
            try:
                records = _receive_records(channel, metric)
            except BaseException:
                _stop_process(process)
                raise
        # Dumps, a metric command's stderr, or a stack trace.
        output_file.seek(0)
        output = output_file.read().rstrip()
    if output:
        _logger.info("%s", output)
    if process.returncode != 0:
        errors = [record["text"] for record in records if record["type"] == "error"]
        raise Error("\n".join(errors) or f"{tool} exited with status {process.returncode}\n{output}".rstrip())
    return records


def main() -> None:
    """Replaces this process with the tool that the script is named after."""
    tool = str(BIN / Path(sys.argv[0]).name)
    os.execv(tool, [tool, *sys.argv[1:]])
