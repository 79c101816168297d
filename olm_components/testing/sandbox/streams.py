"""Joins two connections."""

import asyncio
import contextlib
from asyncio import StreamReader, StreamWriter

type Ends = tuple[StreamReader, StreamWriter]


async def join(one: Ends, other: Ends) -> None:
    await asyncio.gather(_copy(one[0], other[1]), _copy(other[0], one[1]))


async def _copy(source: StreamReader, sink: StreamWriter) -> None:
    with contextlib.closing(sink), contextlib.suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
