"""Makes up a default recording of a training loop, of the size that ResNet-50 gives.

The kernels' code is real, from cubins that the caller brings. Their counters are those of other
kernels, from tests/data, and all else is invented, so the diagnosis means nothing.
"""

import io
import random
import re
import shutil
import struct
import subprocess
import tarfile
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

ROOT = Path(__file__).resolve().parents[1]
STEPS, LAUNCHES, FUNCTIONS, SHAPES, MEASURED = 200, 930, 60, 300, 70
PROBED_STEPS = range(25, 60)
PID, BACKWARD_TID = 100, 101
ANYWHERE = ["wait", "selected", "not_selected", "math_pipe_throttle"]
SCOREBOARDS = ["long_scoreboard", "short_scoreboard"]
COUNTS = ["inst_executed", "thread_inst_executed", "thread_inst_executed_pred_on"]
STALL_PREFIX = "smsp__pcsamp_warps_issue_stalled_"


def chunk_type() -> Any:
    protoc = ["protoc", "-I", str(ROOT / "src/format"), "-o/dev/stdout", "recording.proto"]
    files = descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(protoc))
    return message_factory.GetMessages(list(files.file))["gpuwhy.Chunk"]


Chunk = chunk_type()


def with_checksum(header: bytes) -> bytes:
    return header + struct.pack("<I", zlib.crc32(header))


def write_file(path: Path, chunks: Iterator[Any]) -> None:
    before = 0
    with path.open("wb") as file:
        file.write(with_checksum(b"\x89GPUWHY\n" + struct.pack("<I", 1)))
        for chunk in chunks:
            plain = chunk.SerializeToString()
            packed = subprocess.check_output(["zstd", f"--stream-size={len(plain)}"], input=plain)
            lists = [chunk.calls, chunk.work, chunk.measurements, chunk.stack_samples]
            events = sum(map(len, lists))
            sizes = struct.pack(
                "<3IQI", len(packed), len(plain), events, before, zlib.crc32(packed)
            )
            file.write(with_checksum(b"\xc7GWC" + sizes) + packed)
            before += events


def real_chunks() -> Iterator[Any]:
    with tarfile.open(ROOT / "tests/data/examples-recording.tar.xz") as archive:
        for member in archive:
            file = archive.extractfile(member) if member.name.endswith(".gwr") else None
            data = io.BytesIO(file.read()[16:] if file else b"")
            while header := data.read(32):
                packed = data.read(struct.unpack_from("<I", header, 4)[0])
                yield Chunk.FromString(subprocess.check_output(["zstd", "-dc"], input=packed))


@dataclass
class Function:
    cubin: Path
    symbol: str
    code: bytes

    @property
    def module(self) -> str:
        return f"{zlib.crc32(bytes(self.cubin)):08x}"


def large_functions(cubins: list[Path]) -> Iterator[Function]:
    """The first function of each cubin that has 500 instructions or more."""
    for cubin in cubins:
        table = subprocess.run(["readelf", "-SW", cubin], capture_output=True, text=True).stdout
        for symbol, at, size in re.findall(r" \.text\.(\S+) +PROGBITS +\w+ (\w+) (\w+)", table):
            if int(size, 16) >= 500 * 16:
                yield Function(cubin, symbol, cubin.read_bytes()[int(at, 16) :][: int(size, 16)])
                break


def waits_for_a_scoreboard(instruction: bytes) -> bool:
    return int.from_bytes(instruction, "little") >> 116 & 63 != 0


def text(chunk: Any, value: str | bytes) -> int:
    chunk.strings.append(value.encode() if isinstance(value, str) else value)
    return len(chunk.strings)


class Training:
    def __init__(self, cubins: list[Path]) -> None:
        self.dice = random.Random(1)
        found = list(large_functions(cubins))
        if len(found) < FUNCTIONS:
            raise SystemExit(
                f"{FUNCTIONS} cubins with a large function are needed, not {len(found)}"
            )
        self.functions = self.dice.sample(found, FUNCTIONS)
        real = list(real_chunks())
        self.device = next(chunk.devices[0] for chunk in real if chunk.devices)
        self.counters = [
            [
                (chunk.strings[n - 1], v)
                for n, v in zip(m.metric_names, m.metric_values, strict=True)
            ]
            for chunk in real
            for m in chunk.measurements
            if m.metric_names
        ]
        self.order = self.dice.choices(range(SHAPES), k=LAUNCHES)
        self.host_ns = self.gpu_ns = 10**9
        self.unix_offset_ns = time.time_ns()
        self.correlation = 0

    def new_chunk(self) -> Any:
        chunk = Chunk(host=b"host", pid=PID)
        symbols = [text(chunk, function.symbol) for function in self.functions]
        for k in range(SHAPES):
            size = {"grid_x": 264 + k, "block_x": 256, "registers_per_thread": 64}
            ones = dict.fromkeys(["grid_y", "grid_z", "block_y", "block_z"], 1)
            chunk.shapes.add(symbol=symbols[k % FUNCTIONS], **size, **ones)
        return chunk

    def add_stack(self, chunk: Any, launch: int) -> int:
        caller, file = 0, text(chunk, "/lib/python3/site-packages/torch/nn/module.py")
        for depth in range(60):
            line = 1 + depth + (launch % 50 if depth > 20 else 0)
            chunk.frames.add(caller=caller, function=text(chunk, f"f{depth}"), file=file, line=line)
            caller = len(chunk.frames)
        return caller

    def step(self, probed: bool) -> Any:
        chunk = self.new_chunk()
        launch_name = text(chunk, "cudaLaunchKernel")
        for launch, k in enumerate(self.order):
            tid = BACKWARD_TID if LAUNCHES // 3 < launch < LAUNCHES - 20 else PID
            self.correlation += 1
            self.host_ns += self.dice.randint(10_000, 60_000) + probed * 200_000
            ids = {"correlation": self.correlation, "tid": tid}
            chunk.calls.add(start_ns=self.host_ns, duration_ns=6000, name=launch_name, **ids)
            if self.dice.random() < 0.01:
                stack = self.add_stack(chunk, launch)
                chunk.stack_samples.add(time_ns=self.host_ns, stack=stack, cost_ns=3000, **ids)
            start_ns = max(self.gpu_ns + 1000, self.host_ns + 8000)
            duration_ns = (60_000 if k < MEASURED else 2000) + self.dice.randint(0, 500)
            times = {"start_ns": start_ns, "duration_ns": duration_ns}
            chunk.work.add(correlation=self.correlation, stream=7, shape=k, **times)
            self.gpu_ns = start_ns + duration_ns
        self.correlation += 1
        start_ns, self.host_ns = self.host_ns + 10_000, self.gpu_ns + 20_000
        chunk.calls.add(
            start_ns=start_ns,
            duration_ns=self.host_ns - start_ns,
            correlation=self.correlation,
            tid=PID,
            name=text(chunk, "cudaDeviceSynchronize"),
        )
        return chunk

    def measurement(self, k: int) -> Any:
        chunk, function = self.new_chunk(), self.functions[k % FUNCTIONS]
        part = chunk.measurements.add(shape=k, method=2, passes=20, id=k + 1)
        part.code = function.module.encode()
        for name, value in self.counters[k % len(self.counters)]:
            part.metric_names.append(text(chunk, name))
            part.metric_values.append(value)
        stalls = {reason: text(chunk, STALL_PREFIX + reason) for reason in ANYWHERE + SCOREBOARDS}
        counts = [text(chunk, "smsp__sass_" + name) for name in COUNTS]
        for offset in range(0, len(function.code), 16):
            reasons = self.dice.sample(ANYWHERE, self.dice.randint(0, 3))
            if waits_for_a_scoreboard(function.code[offset : offset + 16]):
                reasons.append(self.dice.choice(SCOREBOARDS))
            for reason in reasons:
                part.stalls.add(offset=offset, name=stalls[reason], value=self.dice.randint(1, 40))
            for name, value in zip(counts, (2000, 64_000, 60_000), strict=True):
                part.counts.add(offset=offset, name=name, value=value)
        return chunk

    def chunks(self) -> Iterator[Any]:
        for step in range(STEPS):
            start_ns = self.host_ns
            chunk = self.step(step in PROBED_STEPS)
            if step == 0:
                chunk.process.command = b"python train.py"
                chunk.devices.append(self.device)
            if step == PROBED_STEPS.start:
                chunk.window_edges.add(time_ns=start_ns, kind=1, opens=True)
            if step == PROBED_STEPS.stop:
                chunk.window_edges.add(time_ns=start_ns, kind=1)
            yield self.finished(chunk)
        yield from (self.finished(self.measurement(k)) for k in range(MEASURED))
        yield self.finished(Chunk(host=b"host", pid=PID, last=True))

    def finished(self, chunk: Any) -> Any:
        chunk.written_ns, chunk.unix_offset_ns = self.host_ns, self.unix_offset_ns
        to_differences(chunk.calls, "start_ns", "correlation")
        to_differences(chunk.work, "start_ns", "correlation")
        to_differences(chunk.stack_samples, "time_ns")
        return chunk


def to_differences(messages: Any, *fields: str) -> None:
    for field in fields:
        last = 0
        for message in messages:
            value = getattr(message, field)
            setattr(message, field, value - last)
            last = value


def write_recording(folder: Path, cubins: list[Path]) -> None:
    """As the collector leaves it: with cubins, and without listings."""
    training = Training(cubins)
    (folder / "code").mkdir(parents=True)
    for function in training.functions:
        shutil.copy(function.cubin, folder / f"code/{function.module}.cubin")
    write_file(folder / f"host-{PID}.gwr", training.chunks())
