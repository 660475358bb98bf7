import struct

import lzf
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gng_perception.io.clouds import read_cloud

POINTS = np.array([[0.5, -1.25, 2], [np.nan] * 3, [3, 4.5, -6], [7, 8, 9.75]], 'f4')
ENCODINGS = ['ascii', 'binary', 'binary_compressed']
HEADER = (
    'VERSION .7\nFIELDS ring x y z\nSIZE 2 4 4 4\nTYPE U F F F\nCOUNT 1 1 1 1\nWIDTH 4\nHEIGHT 1\n'
    'VIEWPOINT 0 0 0 1 0 0 0\nPOINTS 4\n'
)
RECORDS = np.rec.fromarrays([np.arange(4, dtype='u2'), *POINTS.T])


def pcd(encoding, header=HEADER, records=RECORDS):
    if encoding == 'ascii':
        body = ''.join(' '.join(map(str, row)) + '\n' for row in records.tolist()).encode()
    elif encoding == 'binary':
        body = records.tobytes()
    else:
        columns = b''.join(records[name].tobytes() for name in records.dtype.names)
        packed = lzf.compress(columns, 1000)
        body = struct.pack('<2I', len(packed), len(columns)) + packed
    return f'{header}DATA {encoding}\n'.encode() + body


def without(*keys):
    return ''.join(line for line in HEADER.splitlines(True) if not line.startswith(keys))


HEADERS = {
    'whole': HEADER,
    'no height': without('HEIGHT'),
    'no height or points': without('HEIGHT', 'POINTS'),
    'version 0.5': without('WIDTH', 'HEIGHT', 'VIEWPOINT', 'COUNT').replace('FIELDS', 'COLUMNS'),
    'windows': '\ufeff# Müller\r\n\r\n' + HEADER.replace('\n', '\r\n').replace(' ', '\t'),
    'width of zero': HEADER.replace('WIDTH 4', 'WIDTH 0'),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / 'cloud.pcd').write_bytes(content)
        return read_cloud(tmp_path / 'cloud.pcd')

    return read


@pytest.mark.parametrize('encoding', ENCODINGS)
@pytest.mark.parametrize('header', HEADERS)
def test_every_header_that_pcl_accepts_gives_the_points(read, encoding, header):
    assert_array_equal(read(pcd(encoding, HEADERS[header])), POINTS)


@pytest.mark.parametrize('encoding', ENCODINGS)
def test_a_field_may_be_an_array(read, encoding):
    header = HEADER.replace('SIZE 2', 'SIZE 1').replace('COUNT 1', 'COUNT 2')
    data = pcd(encoding, header)
    if encoding == 'ascii':
        data = pcd(encoding, header, np.rec.fromarrays([RECORDS.f0, RECORDS.f0, *POINTS.T]))
    assert_array_equal(read(data), POINTS)


@pytest.mark.parametrize('encoding', ['ascii', 'binary_compressed'])
@pytest.mark.parametrize('stored', [RECORDS, np.rec.fromarrays(POINTS.T)])
def test_padding_may_be_stored_or_left_out(read, encoding, stored):
    assert_array_equal(read(pcd(encoding, HEADER.replace('ring', '_'), stored)), POINTS)


@pytest.mark.parametrize('encoding', ENCODINGS[1:])
def test_pcl_pads_a_binary_file_to_a_whole_page(read, encoding):
    assert_array_equal(read(pcd(encoding).ljust(4096, b'\0')), POINTS)


@pytest.mark.parametrize('encoding', ENCODINGS[1:])
def test_a_file_cut_anywhere_is_refused(read, encoding):
    data = pcd(encoding)
    for size in range(1, len(data)):
        with pytest.raises(ValueError, match=r'truncated|DATA must be'):
            read(data[:size])


@pytest.mark.parametrize('points', [3, 5, 10_000_000])
def test_compressed_data_of_another_size_than_declared_is_refused(read, points):
    with pytest.raises(ValueError, match='damaged'):
        read(pcd('binary_compressed', HEADER.replace('POINTS 4', f'POINTS {points}')))
