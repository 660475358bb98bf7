import pytest

from gng_perception.io.clouds import read_cloud

POINTS = [[0.5, -1.25, 2.0], [1234.5, 4.0, -6.0]]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / 'cloud.csv').write_bytes(text.encode())
        return read_cloud(tmp_path / 'cloud.csv').tolist()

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
        ('0.5;1;2\n1,234;5;6\n', 'mixes decimal commas with points'),
        ('t,a,b,c\n9,1,2,3\n', 'cannot tell which of t, a, b, c'),
        (''.join(f'{row},1,2,3\n' for row in range(5)), 'x or a row number'),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)
