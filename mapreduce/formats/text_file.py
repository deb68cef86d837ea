"""Output files of text, with the job's compression."""

from mapreduce.formats.compression import output_codec
from mapreduce.formats.compression.codec import Bytes
from mapreduce.formats.files import FileOutputFormat
from minidoop.config import Configuration
from minidoop.fs import FileWriter


class TextFile:
    """Compresses what is written to it, if the job asks for that."""

    def __init__(self, file: FileWriter, conf: Configuration) -> None:
        self._file = file
        codec = output_codec(conf)
        self._compressor = codec.compressor() if codec else None

    def write(self, data: Bytes) -> None:
        self._file.write(self._compressor.compress(data) if self._compressor else data)

    def close(self) -> None:
        if self._compressor:
            self._file.write(self._compressor.flush())
        self._file.close()


class TextFileOutputFormat(FileOutputFormat):
    """What formats that write a `TextFile` share."""

    def check(self, conf: Configuration) -> None:
        output_codec(conf)

    def extension(self, conf: Configuration) -> str:
        return codec.extension if (codec := output_codec(conf)) else ""
