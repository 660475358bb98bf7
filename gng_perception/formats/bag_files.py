"""The files of a ROS bag, each read as its topics and its serialised messages.

rosbags' own ROS 2 readers refuse a whole bag for one topic, index or metadata entry that they do
not know. So MCAP goes through the mcap library and SQLite through sqlite3.
"""

from __future__ import annotations

import sqlite3
import tempfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from gng_perception.formats.errors import Unreadable
from gng_perception.formats.optional import require

TF_TYPES = ('tf2_msgs/msg/TFMessage', 'tf/msg/tfMessage')

_PURPOSE = 'reading a bag'
_UNUSABLE = FileNotFoundError, yaml.YAMLError, LookupError, TypeError, AttributeError
_ZSTD_MAGIC = b'\x28\xb5\x2f\xfd'


@dataclass(frozen=True)
class Topic:
    name: str
    type: str  # as ROS 2 writes it: package/msg/Name


@dataclass(frozen=True)
class Message:
    topic: Topic
    received_ns: int
    data: bytes
    encoding: str  # cdr or ros1

    def decode(self) -> Any:
        types = _types(self.encoding == 'ros1')
        zstandard = require('zstandard', _PURPOSE)
        try:
            if self.encoding == 'ros1':
                return types.deserialize_ros1(self.data, self.topic.type)
            data = self.data
            if data[:4] == _ZSTD_MAGIC:  # recorded with --compression-mode message
                data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
            return types.deserialize_cdr(data, self.topic.type)
        except Exception:  # zstd and rosbags' generated code raise many kinds
            raise Unreadable(f'the message is not a valid {self.topic.type}') from None


class BagFile(ABC):
    """One storage file. A zstd-compressed file is unpacked once, to a temporary file."""

    def __init__(self, path: Path) -> None:
        self._shown_path = self._path = path
        self.found: dict[Topic, int] = {}  # message counts of the topics read to the end
        if path.suffix.lower() == '.zstd':
            zstandard = require('zstandard', _PURPOSE)
            self._unpacked = tempfile.NamedTemporaryFile(prefix='gng-bag-')  # noqa: SIM115
            self._path = Path(self._unpacked.name)
            with self._reading(), path.open('rb') as file:
                zstandard.ZstdDecompressor().copy_stream(file, self._unpacked)
                self._unpacked.flush()

    def counts(self) -> Counter[Topic]:
        """How many messages each topic has, by the file's own index."""
        with self._reading():
            return self._counts()

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        found = dict.fromkeys(topics, 0)
        with self._reading():
            for message in self._messages(topics) if topics else ():
                found[message.topic] += 1
                yield message
        self.found |= found

    @abstractmethod
    def _counts(self) -> Counter[Topic]: ...

    @abstractmethod
    def _messages(self, topics: Collection[Topic]) -> Iterator[Message]: ...

    @contextmanager
    def _reading(self) -> Iterator[None]:
        if not self._shown_path.stat().st_size:
            raise OSError(f'{self._shown_path}: the bag is empty')
        try:
            yield
        except Exception as error:  # SQLite, mcap, zstd and lz4 each raise their own types
            # A missing library, a missing permission or a full disk is not a damaged bag.
            if isinstance(error, ImportError) or getattr(error, 'errno', None):
                raise
            detail = str(error) or type(error).__name__
            raise OSError(
                f'{self._shown_path}: the bag is truncated or damaged: {detail}'
            ) from None


class _McapFile(BagFile):
    def _counts(self) -> Counter[Topic]:
        counts: Counter[Topic] = Counter()
        summary = self._summary()
        if summary and summary.statistics:
            for key, count in summary.statistics.channel_message_counts.items():
                channel = summary.channels[key]
                counts[_mcap_topic(summary.schemas.get(channel.schema_id), channel)] += count
        return +counts or Counter(message.topic for message in self._read(None))

    def _messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        messages = self._read({topic.name for topic in topics})
        return (message for message in messages if message.topic in topics)

    def _summary(self) -> Any:
        """The index at the file's end, if there is one and it describes the topics."""
        with self._path.open('rb') as file:
            reader = require('mcap.reader', _PURPOSE).SeekingReader(file)
            file.seek(0)
            magic = file.read(8)
            file.seek(-len(magic), 2)
            if file.read() != magic:
                raise ValueError('the recording was not closed; `mcap recover` repairs that')
            summary = reader.get_summary()
        return summary if summary and summary.channels and summary.schemas else None

    def _read(self, names: set[str] | None) -> Iterator[Message]:
        mcap, summary = require('mcap.reader', _PURPOSE), self._summary()
        with self._path.open('rb') as file:
            if summary and summary.chunk_indexes:
                records = _in_intact_chunks(file, names)
            else:  # without an index, sorting by time would hold the whole bag in memory
                reader = mcap.NonSeekingReader(file, validate_crcs=True)
                records = reader.iter_messages(names, log_time_order=False)
            for schema, channel, record in records:
                topic = _mcap_topic(schema, channel)
                yield Message(topic, record.log_time, record.data, channel.message_encoding)


def _in_intact_chunks(file: BinaryIO, names: set[str] | None) -> Iterator[Any]:
    """An indexed MCAP's messages by time. At a damaged chunk, resume without all such chunks."""
    reader, done = require('mcap.reader', _PURPOSE).SeekingReader(file, validate_crcs=True), 0
    try:
        for record in reader.iter_messages(names):
            done += 1
            yield record
    except Exception as error:
        summary = reader.get_summary()  # the reader goes by this same object
        # Without declared counts, the loss would go unreported.
        declared = summary.statistics and summary.statistics.channel_message_counts
        if getattr(error, 'errno', None) or not declared:
            raise
        summary.chunk_indexes = [each for each in summary.chunk_indexes if _is_intact(file, each)]
        if summary.chunk_indexes:
            yield from islice(reader.iter_messages(names), done, None)


def _is_intact(file: BinaryIO, chunk_index: Any) -> bool:
    from mcap.data_stream import ReadDataStream
    from mcap.records import Chunk
    from mcap.stream_reader import breakup_chunk

    file.seek(chunk_index.chunk_start_offset + 9)  # past the record's opcode and length
    try:
        breakup_chunk(Chunk.read(ReadDataStream(file)), validate_crc=True)
    except Exception:  # mcap, zstd and lz4 each raise their own types
        return False
    return True


class _SqliteFile(BagFile):
    def _counts(self) -> Counter[Topic]:
        counts: Counter[Topic] = Counter()
        with closing(self._connect()) as database:
            topics = self._topics(database)
            for key, count in database.execute(
                'SELECT topic_id, count(*) FROM messages GROUP BY 1'
            ):
                counts[topics[key]] += count
        return counts

    def _messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        with closing(self._connect()) as database:
            wanted = {key: each for key, each in self._topics(database).items() if each in topics}
            # The data is fetched row by row, so that SQLite never has to sort it.
            rows = database.execute(
                f'SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN '
                f'({",".join("?" * len(wanted))}) ORDER BY timestamp, id',
                list(wanted),
            )
            for row, key, received_ns in rows:
                (data,) = database.execute(
                    'SELECT data FROM messages WHERE id = ?', [row]
                ).fetchone()
                yield Message(wanted[key], received_ns, data or b'', 'cdr')

    def _connect(self) -> sqlite3.Connection:
        self._path.open('rb').close()  # SQLite's own error would not give the cause
        # A recorder that was killed leaves its last messages in a write-ahead log.
        mode = 'mode=ro' if Path(f'{self._path}-wal').exists() else 'immutable=1'
        uri = f'{self._path.absolute().as_uri()}?{mode}'
        return sqlite3.connect(uri, uri=True, check_same_thread=False)

    @staticmethod
    def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
        rows = database.execute('SELECT id, name, type FROM topics')
        return {key: _topic(name, kind) for key, name, kind in rows}


class _Ros1File(BagFile):
    def _counts(self) -> Counter[Topic]:
        counts: Counter[Topic] = Counter()
        with require('rosbags.rosbag1', _PURPOSE).Reader(self._path) as reader:
            for each in reader.connections:
                counts[_topic(each.topic, each.msgtype)] += each.msgcount
        return +counts

    def _messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        with require('rosbags.rosbag1', _PURPOSE).Reader(self._path) as reader:
            wanted = [c for c in reader.connections if _topic(c.topic, c.msgtype) in topics]
            for each, received_ns, data in reader.messages(wanted) if wanted else ():
                yield Message(_topic(each.topic, each.msgtype), received_ns, data, 'ros1')


_KINDS: dict[str, Any] = {'.mcap': _McapFile, '.db3': _SqliteFile, '.bag': _Ros1File}


def is_bag_file(path: Path) -> bool:
    return _storage_suffix(path) in _KINDS


def open_bag_file(path: Path) -> BagFile:
    return _KINDS[_storage_suffix(path)](path)


def listed_files(folder: Path) -> list[Path]:
    """The files that a ROS 2 bag's metadata.yaml lists; none if it is unusable or out of date.

    After a crash or a reindex, much of that file is wrong.
    """
    try:
        names = _metadata(folder)['relative_file_paths']
        files = [folder / name.replace('\\', '/').rpartition('/')[2] for name in names]
    except _UNUSABLE:
        return []
    missing = [file.name for file in files if not file.is_file()]
    if len(missing) == len(files):
        return []
    if missing:
        raise ValueError(f'{folder}: metadata.yaml lists {missing[0]}, which is missing')
    if unknown := [file.name for file in files if not is_bag_file(file)]:
        raise ValueError(f'{folder}: {unknown[0]} is not one of {" ".join(_KINDS)}')
    return files


def listed_counts(folder: Path) -> dict[str, int]:
    """Return the message count that metadata.yaml gives for each topic name."""
    try:
        topics = _metadata(folder)['topics_with_message_count'] if listed_files(folder) else []
        return {each['topic_metadata']['name']: int(each['message_count']) for each in topics}
    except (*_UNUSABLE, ValueError):
        return {}


def _metadata(folder: Path) -> Any:
    return yaml.safe_load((folder / 'metadata.yaml').read_bytes())['rosbag2_bagfile_information']


def _storage_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix('.zstd')).suffix


def _topic(name: str, message_type: str) -> Topic:
    if message_type.count('/') == 1:  # as ROS 1 writes it
        message_type = message_type.replace('/', '/msg/')
    return Topic(name, message_type)


def _mcap_topic(schema: Any, channel: Any) -> Topic:
    is_ros = schema and channel.message_encoding in ('cdr', 'ros1')
    return _topic(channel.topic, schema.name if is_ros else '')


@cache
def _types(ros1: bool) -> Any:
    """Return the standard message definitions, since older bags carry none of their own."""
    typesys = require('rosbags.typesys', _PURPOSE)
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC if ros1 else typesys.Stores.LATEST)
    for name in set(TF_TYPES) - store.types.keys():
        store.register(
            typesys.get_types_from_msg('geometry_msgs/TransformStamped[] transforms', name)
        )
    return store
