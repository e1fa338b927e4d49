import pytest
from dataset_samples import causes, picture, points_of, read

from canthus.errors import InvalidInputError

IMAGE = {"frames/a.png": picture(size=(1500, 40))}


@pytest.mark.parametrize(
    "text",
    [
        "image,tip_x,tip_y,eye_x,eye_y\na.png,1234.5,2,,",
        "image,tip_x,tip_y,eye_x,eye_y\ra.png,1234.5,2",
        "sep=;\nWings, 2024;;\n\nFile name;tip X;tip Y;eye X;eye Y;\na.png;1.234,5;2,0;NA;NA;\n;;;",
        'photo,x_tip,x_eye,y_tip,y_eye\n"a.png","1,234.50",-1,2,-1',
        ",path,tipX,tipY,eyeX,eyeY\n0,C:\\frames\\a.png,1.2345E+03,2,nan,nan",
        "id\ttip.x (px)\ttip.y (px)\ttip.v\teye.x\teye.y\teye.v\na.png\t1 234,5\t2\t2\t0\t0\t0",
        "image,landmark,x,y\na,tip,1234.5,2\nimage,landmark,x,y\na,eye,,",
        "filename,label,x,y,visible\na.png,tip,1234.5,2,TRUE\na.png,eye,0,0,FALSE",
        "scorer,,,s,s,s,s\nbodyparts,,,tip,tip,eye,eye\ncoords,,,x,y,x,y\nd,frames,a.png,1234.5,2,,",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    dataset = read(tmp_path, IMAGE | {"t.csv": text})
    assert dataset.landmarks == ("tip", "eye")
    assert points_of(dataset) == {"frames/a.png": [[(1234.5, 2), None]]}
    assert dataset.problems == ()


def test_deeplabcut_individuals_are_objects(tmp_path):
    text = (
        "scorer,s,s,s,s,s,s\nindividuals,m,m,f,f,j,j\nbodyparts,tip,tip,tip,tip,tip,tip\n"
        "coords,x,y,x,y,x,y\nframes/a.png,1,2,3,4,,"
    )
    assert points_of(read(tmp_path, IMAGE | {"t.csv": text})) == {
        "frames/a.png": [[(1, 2)], [(3, 4)]]
    }


@pytest.mark.parametrize(
    "table",
    [
        "xmin,ymin,xmax,ymax,yaw\na.png,1,2,4,6,15",
        "x,y,w,h,yaw\na.png,1,2,3,4,15",
        "bbox_x,bbox_y,bbox_width,bbox_height,yaw\na.png,1,2,3,4,15",
    ],
)
def test_boxes_and_attributes(tmp_path, table):
    (annotation,) = read(tmp_path, IMAGE | {"t.csv": f"image,{table}"}).photos[0].annotations
    assert (annotation.box, annotation.attributes) == ((1, 2, 3, 4), {"yaw": "15"})


@pytest.mark.parametrize(
    ("cells", "x"), [("1.234;2,5", 1234), ("1,234;2,5", 1.234), ("1.234;2.5", 1.234)]
)
def test_other_cells_settle_the_decimal_mark(tmp_path, cells, x):
    dataset = read(tmp_path, IMAGE | {"t.csv": f"image;p_x;p_y\na.png;{cells}"})
    assert points_of(dataset) == {"frames/a.png": [[(x, 2.5)]]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.png,1,2,3,4", "no header"),
        ("image,p_x,p_y", "names no images"),
        ("image;p_x;p_y\na.png;1.234;2", r"line 2: 1.234 could be 1234 or 1.2340"),
        ("image,x1,y1,x2,y2\na.png,1,2,3,4", "a box or two points"),
        ("image,p_x,p_y,q_x\na.png,1,2,3", "'q' has no y column"),
        ("image,p_x,p_y,p_x\na.png,1,2,3", "mean the same"),
        ("image,p_x,p_y\na.png,1,5,2,5", "more cells than the header"),
        ("image,p_x,p_y\na.png,1,", "only one coordinate"),
        ("image,point,x,y\na.png,p,1,2\na.png,p,3,4", "line 3 gives 'p' again"),
        ("image,x,y\na.png,1,2", "no 'point' column"),
        ("image,p_x,p_y\na.png,1,2".encode("utf-16"), "save it again as UTF-8"),
    ],
)
def test_an_unclear_table_gets_a_message(tmp_path, text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(tmp_path, IMAGE | {"t.csv": text})


def test_a_bad_row_costs_only_itself(tmp_path):
    dataset = read(tmp_path, IMAGE | {"t.csv": "image,p_x,p_y\na.png,one,2\na.png,3,4\n,5,6"})
    assert points_of(dataset) == {"frames/a.png": [[(3, 4)]]}
    assert causes(dataset).splitlines() == [
        "t.csv: Left out line 2: 'one' is not a number.",
        "t.csv: Left out line 4: it names no image.",
    ]


def test_a_total_row_and_decimal_point_numbers_add_no_landmarks(tmp_path):
    text = "image,point,x,y\na.png,10.0,1,2\na.png,2.0,3,4\nTotal,12,4,6"
    dataset = read(tmp_path, IMAGE | {"t.csv": text})
    assert dataset.landmarks == ("2", "10")
    assert causes(dataset) == "t.csv: Left out Total: the dataset has no such image."
