"""The file browser."""

import codecs
import io
from collections.abc import AsyncIterator
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from mapreduce import splits
from mapreduce.formats.encodings import needs_decoding
from minidoop.protocol.messages import Entry
from webui.layout import WINDOW_BLOCKS, Cuts, Layout, cut, lay_out
from webui.rendering import PAGE_HEADERS, Visit, VisitParameter, in_thread

_PAGE_ENTRIES = 100
_DOWNLOAD_BYTES = 1 << 20
_PREVIEW_BYTES = 4096
_DUMP_BYTES, _DUMP_ROW = 256, 16
# The ids of files found to be in UTF-16 or UTF-32, for live updates, which read no replica.
_decoded_files: set[int] = set()


class Preview(NamedTuple):
    length: int = 0
    texts: tuple[tuple[int, str], ...] = ()
    """Each block's number and text."""
    dump: str = ""
    problem: str = ""


async def browse(visit: VisitParameter) -> Response:
    # Locating an empty range checks that the visitor may read the file.
    entry = visit.services.files.locate(visit.caller, visit.text("path") or "/", 0, 0).entry
    names = entry.path.split("/")[1:] if entry.path != "/" else []
    trail = list(zip(names, accumulate(f"/{name}" for name in names), strict=True))
    return await (_directory if entry.is_dir else _file)(visit, entry, trail)


async def download(visit: VisitParameter) -> Response:
    """Relay the bytes: a datanode would refuse a redirected browser as a cross-site request."""
    file = await in_thread(visit.fs.reader, visit.text("path") or "/")
    name, length = quote(visit.text("path").rpartition("/")[2], safe=""), file.seek(0, io.SEEK_END)
    file.seek(0)
    first = await in_thread(file.read, _DOWNLOAD_BYTES)  # while an error can still be a page

    async def chunks(chunk: bytes | None) -> AsyncIterator[bytes]:
        with file:
            while chunk:
                yield chunk
                chunk = await in_thread(file.read, _DOWNLOAD_BYTES)

    headers = PAGE_HEADERS | {
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "Content-Length": str(length),
    }
    return StreamingResponse(chunks(first), headers=headers, media_type="application/octet-stream")


async def _directory(visit: Visit, entry: Entry, trail: list[tuple[str, str]]) -> Response:
    files, after = visit.services.files, visit.text("after")
    entries = files.list_page(visit.caller, entry.path, after)[0][:_PAGE_ENTRIES]
    skipped = entry.children - files.count_after(visit.caller, entry.path, after) if after else 0
    return await visit.page(
        "directory.html", entry=entry, trail=trail, entries=entries, skipped=skipped, after=after
    )


async def _file(visit: Visit, entry: Entry, trail: list[tuple[str, str]]) -> Response:
    layout = await lay_out(visit.services.state, entry, visit.number("block"))
    # Live updates read no replica: a page left open must not be what finds one corrupt.
    is_update = (b"x-live-update", b"1") in visit.scope["headers"]
    preview = Preview() if is_update else await _preview(visit, entry, layout)
    cuts = await in_thread(cut, entry, layout, visit.services.conf)
    may_read = not is_update and layout.health[:1] != ["missing"]
    if may_read and cuts.total > 1 and await in_thread(needs_decoding, visit.fs, entry.path):
        _decoded_files.add(entry.id)
    is_decoded = cuts.total > 1 and entry.id in _decoded_files
    return await visit.page(
        "file.html",
        entry=entry,
        trail=trail,
        layout=layout,
        step=WINDOW_BLOCKS,
        slop=splits.SLOP,
        cuts=Cuts(None, 1, ((0, 0, entry.length),)) if is_decoded else cuts,
        is_decoded=is_decoded,
        preview=preview,
    )


async def _preview(visit: Visit, entry: Entry, layout: Layout) -> Preview:
    end = min(layout.end, layout.start + _PREVIEW_BYTES)
    blocks = [placed for placed in layout.window if placed.offset < end]
    for placed in blocks:
        if not {"ok", "copying"} & set(placed.replicas.values()):
            return Preview(problem=f"No datanode that answers has block {placed.number} intact.")
    try:
        with await in_thread(visit.fs.reader, entry.path) as file:
            file.seek(layout.start)
            data = await in_thread(file.read, end - layout.start)
    except OSError as error:
        return Preview(problem=error.strerror or str(error))
    if b"\0" in data or entry.path.lower().endswith((*splits.UNSPLITTABLE_SUFFIXES, ".bz2")):
        data = data[:_DUMP_BYTES]
        rows = range(0, len(data), _DUMP_ROW)
        dump = (f"{layout.start + at:08x}  {data[at : at + _DUMP_ROW].hex(' ')}" for at in rows)
        return Preview(len(data), dump="\n".join(dump))
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
    texts = []
    for placed in blocks:
        piece = data[placed.offset - layout.start :][: placed.block.length]
        is_last = placed is blocks[-1] and end == entry.length
        # A CRLF that a block's edge divides would be drawn as two line ends.
        follows_return = data[: placed.offset - layout.start].endswith(b"\r")
        text = decoder.decode(piece, is_last)
        texts.append((placed.number, text.removeprefix("\n") if follows_return else text))
    return Preview(len(data), tuple(texts))
