import pytest
from numpy.testing import assert_array_equal

from gng_perception.io.clouds import read_cloud

POINTS = [[0.5, -1.25, 2.0], [1234.5, 4.0, -6.0]]


@pytest.fixture
def read(tmp_path):
    def read(text, name='cloud.csv', encoding='utf-8'):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_cloud(tmp_path / name).tolist()

    return read


SAME = {
    'clean': '0.5,-1.25,2\n1234.5,4,-6\n',
    'header': 'x,y,z\n0.5,-1.25,2\n1234.5,4,-6',
    'other names': 'a,b,c\n0.5,-1.25,2\n1234.5,4,-6\n',
    'windows': '\ufeffX,Y,Z\r\n0.5,-1.25,2\r\n1234.5,4,-6\r\n',
    'semicolons': 'x;y;z\n0.5;-1.25;2\n1234.5;4;-6\n',
    'decimal commas': '0,5;-1,25;2\n1234,5;4;-6\n',
    'decimal commas and spaces': '0,5 -1,25 2,0\n1234,5 4 -6\n',
    'quoted decimal commas': '"0,5","-1,25","2"\n"1234,5","4","-6"\n',
    'tabs': 'x\ty\tz\n0.5\t-1.25\t2\n1234.5\t4\t-6\n',
    'aligned': '     0.5  -1.25   2\n  1234.5   4     -6\n',
    'spaces after commas': '0.5, -1.25, 2\n1234.5, 4, -6\n',
    'blank and empty rows': '\n,,\n0.5,-1.25,2\n\n,,\n1234.5,4,-6\n\n',
    'trailing separators': 'x,y,z,\n0.5,-1.25,2,\n1234.5,4,-6,\n',
    'title': 'Scan 3 of 12\n\nx,y,z\n0.5,-1.25,2\n1234.5,4,-6\n',
    'title that names the axes': 'The x y z of a table\n0.5 -1.25 2\n1234.5 4 -6\n',
    'comments': '# 1 2 3\n0.5,-1.25,2\n# more\n1234.5,4,-6\n',
    'count first': '2\n0.5 -1.25 2\n1234.5 4 -6\n',
    'colours': '0.5 -1.25 2 255 0 0\n1234.5 4 -6 0 255 0\n',
    'other order': 'name,z,y,x\na,2,-1.25,0.5\nb,-6,4,1234.5\n',
    'pandas': ',x,y,z\n0,0.5,-1.25,2\n1,1234.5,4,-6\n',
    'cloudcompare': '//Id X Y Z\n7 0.5 -1.25 2\n8 1234.5 4 -6\n',
    'units': 'Id,X (m),Y (m),Z (m)\n7,0.5,-1.25,2\n8,1234.5,4,-6\n',
    'normals first': 'normal_x,normal_y,x,y,z\n0,1,0.5,-1.25,2\n0,1,1234.5,4,-6\n',
    'elev': 'X,Y,Elev\n0.5,-1.25,2\n1234.5,4,-6\n',
    'height with a unit': 'x,y,Height_m,label\n0.5,-1.25,2,1\n1234.5,4,-6,1\n',
    'thousands': '0.5,-1.25,2\n"1,234.50",4,-6\n',
    'thousands and decimal commas': '0,5;-1,25;2\n1.234,5;4;-6\n',
    'thousands by apostrophes': "0.5;-1.25;2\n1'234.5;4;-6\n",
    'thousands by spaces': '0,5;-1,25;2\n1 234,5;4;-6\n',
    'survey': 'Point,Northing,Easting,Elevation\n1,-1.25,0.5,2\n2,4,1234.5,-6\n',
}


@pytest.mark.parametrize('form', SAME)
def test_reads_the_same_as_a_clean_file(read, form):
    assert read(SAME[form]) == POINTS


@pytest.mark.parametrize('text', ['1,2\n3,4\n', 'x,y,label\n1,2,9\n3,4,9\n'])
def test_two_axes_give_2d_points(read, text):
    assert read(text) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('x,y,z\n', 'no rows'),
        ('1,2,3\n4,5', 'line 2 has 2 values, not 3'),
        ('1,2\n3,4,5\n', 'line 2 has 3 values, not 2'),
        ('x,y,z\n1,5,2,5,3,5\n', 'line 2 has 6 values under 3 names'),
        ('oops,2,3\n4,5,6\n', "line 1: 'oops' is not a number"),
        ('1,2,3\n#DIV/0!,5,6\n', "line 2: '#DIV/0!' is not a number"),
        ('0.5;1;2\n1,234;5;6\n', "'1,234' may mean 1234 or 1.234"),
        ('0.5;1;2\n1,23;5;6\n', 'mixes decimal commas with points'),
        ('x,y,z\n"1,200",850,30\n900,40,7\n', "line 2: '1,200' may mean 1200 or 1.2"),
        ('"1,200","2,400","3,600"\n', "'1,200' may mean"),
        ('1,200\t850\t30\n', "'1,200' may mean"),
        ('0,5;1.200;3\n', "'1.200' may mean"),
        ('1.200;850;30\n', "'1.200' may mean"),
        ('X,Y,Cota\n1,2,3\n', "no column is called z, but 'Cota' may be it"),
        ('101,0.5,1,2\n105,0.7,1,2\n', 'x or a row number'),
        ('7 0.5 1 2\n3 0.7 1 2\n9 0.7 1 2\n', 'x or a row number'),
        (''.join(f'{row},1.5,2\n' for row in range(1, 6)), 'x or a row number'),
        (''.join(f'{row},1,2,3\n' for row in range(1000, 1050, 10)), 'x or a row number'),
        ('ncols 3\nnrows 1\ncellsize 1\n1 2 3\n', 'Esri elevation grid'),
        ('t,a,b,c\n9,1,2,3\n', 'cannot tell which of t, a, b, c'),
        (''.join(f'{row},1,2,3\n' for row in range(5)), 'x or a row number'),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ('text', 'points'),
    [
        ('"1,200","2,400.5",3\n', [[1200, 2400.5, 3]]),
        ('"1,200","0,400",3\n', [[1.2, 0.4, 3]]),
        ('1,200;2,400;3,600\n', [[1.2, 2.4, 3.6]]),
        ('1.200;2.400;3.600\n', [[1.2, 2.4, 3.6]]),
        ('1 200;850;30\n5;6;7\n', [[1200, 850, 30], [5, 6, 7]]),
        ('1 200,850,30\n5,6,7\n', [[1200, 850, 30], [5, 6, 7]]),
        ('1.200,2.400,3.600\n', [[1.2, 2.4, 3.6]]),
    ],
)
def test_the_other_cells_settle_what_a_comma_means(read, text, points):
    assert read(text) == points


def test_a_third_column_in_latin_1_is_never_dropped(read):
    with pytest.raises(ValueError, match='no column is called z'):
        read('X;Y;Höhe\n1;2;3\n', encoding='latin-1')


def test_a_pts_file_counts_each_of_its_scans(read):
    text = '1\n0.5 -1.25 2 -500 9 9 9\n1\n1234.5 4 -6 -500 9 9 9\n'
    assert read(text, 'scans.pts') == POINTS
    with pytest.raises(ValueError, match='it has 2 of 3 points'):
        read('2' + text[1:], 'scans.pts')


def test_a_row_that_pandas_left_empty_is_a_no_return(read):
    assert_array_equal(read(',x,y,z\n0,1,2,3\n1,,,\n'), [[1, 2, 3], [float('nan')] * 3])
