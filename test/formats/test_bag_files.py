"""The same two clouds and their transform, in each way that a recorder or converter stores them."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import yaml
from recordings import CLOUD, STORAGES, Bag

from gng_perception.formats.bag_files import open_bag_file
from gng_perception.io.sources import open_source

mcap = pytest.importorskip('mcap.writer', reason='mcap is not installed')
zstandard = pytest.importorskip('zstandard', reason='mcap is not installed')

MCAP_OPTIONS = {
    'zstd': {},
    'lz4': {'compression': mcap.CompressionType.LZ4},
    'uncompressed': {'compression': mcap.CompressionType.NONE},
    'a chunk for each message': {'chunk_size': 1},
    'no message indexes': {'index_types': mcap.IndexType.CHUNK},
    'no indexes': {'index_types': mcap.IndexType.NONE},
    'unchunked': {'use_chunking': False},
    'no statistics': {'use_statistics': False},
    'no channels in the summary': {'repeat_channels': False},
    'no schemas in the summary': {'repeat_schemas': False},
    'no summary': {
        'index_types': mcap.IndexType.NONE,
        **dict.fromkeys(['repeat_channels', 'repeat_schemas', 'use_statistics'], False),
    },
}


def record(folder, storage='mcap'):
    folder.mkdir(exist_ok=True)
    with Bag(folder, storage) as bag:
        bag.transform(1, 'odom', 'camera', (5, 0, 0), topic='/tf_static')
        bag.cloud(2, [[1, 2, 3]])
        bag.cloud(3, [[4, 5, 6]])
    return bag.path


def storage_file(bag):
    return bag if bag.is_file() else next(bag.glob('recording*'))


def check(path):
    source = open_source(path, target_frame='odom')
    found = [(frame.stamp, frame.points.tolist(), frame.pose[0, 3]) for frame in source]
    assert found == [(2, [[1, 2, 3]], 5), (3, [[4, 5, 6]], 5)]
    return source


def convert(bag, path, change=bytes, order=list, **options):
    """To MCAP, with topics that only Foxglove would understand."""
    file = open_bag_file(storage_file(bag))
    with path.open('wb') as output:
        writer = mcap.Writer(output, **options)
        writer.start('ros1' if bag.is_file() else 'ros2')
        schema = writer.register_schema('foxglove.Log', 'protobuf', b'\xff\xfe')
        writer.add_message(writer.register_channel('/log', 'protobuf', schema), 0, b'\xff', 0)
        writer.add_message(writer.register_channel('/notes', 'json', 0), 0, b'{}', 0)
        for message in order(file.messages(file.counts())):
            name = message.topic.type.replace('/msg', '') if bag.is_file() else message.topic.type
            schema = writer.register_schema(name, 'ros1msg' if bag.is_file() else 'ros2msg', b'')
            channel = writer.register_channel(message.topic.name, message.encoding, schema)
            writer.add_message(channel, message.received_ns, change(message.data), 0)
        writer.finish()
    return path


def edit_metadata(bag, **entries):
    metadata = yaml.safe_load((bag / 'metadata.yaml').read_text())
    metadata['rosbag2_bagfile_information'].update(entries)
    (bag / 'metadata.yaml').write_text(yaml.safe_dump(metadata))


@pytest.mark.parametrize('storage', ['mcap', 'ros1'])
@pytest.mark.parametrize('options', MCAP_OPTIONS)
def test_every_mcap_layout_from_ros_2_or_ros_1(tmp_path, storage, options):
    path = convert(record(tmp_path, storage), tmp_path / 'a.mcap', **MCAP_OPTIONS[options])
    assert len(check(path)) == 2


def test_unchunked_messages_need_not_be_in_order_of_time(tmp_path):
    def late_transform(messages):
        transform, *clouds = messages
        return [*clouds, transform]

    check(convert(record(tmp_path), tmp_path / 'a.mcap', order=late_transform, use_chunking=False))


def test_messages_compressed_one_by_one(tmp_path):
    check(convert(record(tmp_path), tmp_path / 'a.mcap', zstandard.compress))


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_a_file_compressed_as_a_whole(tmp_path, storage):
    bag = record(tmp_path, storage)
    file = storage_file(bag)
    packed = bag / f'{file.name}.zstd'
    packed.write_bytes(zstandard.compress(file.read_bytes()))
    (bag / 'metadata.yaml').rename(tmp_path / 'metadata.yaml')
    check(bag)
    file.unlink()
    (tmp_path / 'metadata.yaml').rename(bag / 'metadata.yaml')
    edit_metadata(bag, relative_file_paths=[packed.name], compression_mode='FILE')
    check(bag)
    check(packed)


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
@pytest.mark.parametrize(
    'entries',
    [
        {'storage_identifier': ''},
        {'version': 99},
        {'topics_with_message_count': [], 'message_count': 0},
        {'relative_file_paths': ['old_name/old_name_0.db3']},
        {'relative_file_paths': None},
    ],
    ids=str,
)
def test_wrong_metadata_does_not_hide_the_messages(tmp_path, storage, entries):
    bag = record(tmp_path, storage)
    edit_metadata(bag, **entries)
    assert len(check(bag)) == 2


def test_a_missing_part_is_named(tmp_path):
    bag = record(tmp_path)
    edit_metadata(bag, relative_file_paths=[storage_file(bag).name, 'recording_1.mcap'])
    with pytest.raises(ValueError, match=r'recording_1\.mcap, which is missing'):
        open_source(bag)


@pytest.mark.parametrize('storage', STORAGES)
def test_a_path_is_only_text(tmp_path, storage):
    bag = record(tmp_path / 'plain', storage)
    check((tmp_path / 'plain').rename(tmp_path / 'run #2 ?a=b %41 点群') / bag.name)


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_a_bag_from_rosbags_convert(tmp_path, storage):
    options = ['--src', record(tmp_path, 'ros1'), '--dst', tmp_path / 'b', '--dst-storage', storage]
    subprocess.run([sys.executable, '-m', 'rosbags.convert', *options], check=True)
    check(tmp_path / 'b')


def test_undecodable_messages_cost_only_themselves(tmp_path):
    file = storage_file(record(tmp_path, 'sqlite3'))
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("INSERT INTO topics VALUES (9, '/odd', 'Odd', 'protobuf', ': [', '')")
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) SELECT id, 9, x'0001' FROM topics"
        )
    assert check(file).skipped == {f'the message is not a valid {CLOUD}': 1}


def with_damaged_chunks(folder, damaged, **options):
    """An MCAP of five clouds, stamped 0 to 4, each in a chunk of its own."""
    from mcap.reader import make_reader

    with Bag(folder) as bag:
        for stamp in range(5):
            bag.cloud(stamp, [[1, 2, 3]])
    path = convert(bag.path, folder / 'a.mcap', chunk_size=1, **options)
    with path.open('r+b') as file:
        chunks = make_reader(file).get_summary().chunk_indexes[-5:]
        for chunk in (chunks[each] for each in damaged):
            file.seek(chunk.chunk_start_offset + chunk.chunk_length - 20)
            file.write(b'\xff' * 20)
    return path


@pytest.mark.parametrize('options', ['zstd', 'lz4', 'uncompressed'])
@pytest.mark.parametrize('damaged', [[0], [1, 3], [4]], ids=str)
def test_damaged_chunks_cost_only_their_own_messages(tmp_path, options, damaged):
    source = open_source(with_damaged_chunks(tmp_path, damaged, **MCAP_OPTIONS[options]))
    assert [frame.stamp for frame in source] == [each for each in range(5) if each not in damaged]
    assert source.shortfalls[0].startswith(f'{len(damaged)} of the 5 messages')


@pytest.mark.parametrize(
    ('damaged', 'options'), [(range(5), 'zstd'), ([2], 'no statistics')], ids=['all', 'uncounted']
)
def test_a_damaged_bag_is_refused_if_nothing_is_left_or_the_loss_is_unknown(
    tmp_path, damaged, options
):
    with pytest.raises((OSError, ValueError), match='damaged'):
        list(open_source(with_damaged_chunks(tmp_path, damaged, **MCAP_OPTIONS[options])))


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    file = storage_file(record(tmp_path, 'sqlite3'))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        last = database.execute('SELECT * FROM messages WHERE id = 3').fetchone()
        database.execute('DELETE FROM messages WHERE id = 3')
        database.execute('PRAGMA journal_mode = WAL')
        database.execute('INSERT INTO messages VALUES (?, ?, ?, ?)', last)
        check(file)
