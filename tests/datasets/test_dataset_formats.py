import json

import pytest
from dataset_samples import (
    COUNT,
    EXPECTED,
    IMAGES,
    OBJECTS,
    WRITERS,
    causes,
    coco,
    imglab,
    picture,
    points_of,
    pts,
    read,
    region,
    wide_csv,
)

from canthus.errors import InvalidInputError

A = {"a.png": IMAGES["a.png"]}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_reads_back_the_same_points(tmp_path, writer):
    dataset = read(tmp_path, IMAGES | writer())
    assert dataset.landmarks == tuple(map(str, range(COUNT)))
    assert points_of(dataset) == EXPECTED
    assert dataset.problems == ()


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_as_windows_saves_it(tmp_path, writer):
    files = {name.upper(): data for name, data in IMAGES.items()}
    for name, text in writer().items():
        mark = "" if "ISO-8859" in text else "\ufeff"
        files[name.upper()] = mark + text.replace("\n", "\r\n")
    dataset = read(tmp_path, {f"My set\\{name}": data for name, data in files.items()})
    assert list(points_of(dataset).values()) == list(EXPECTED.values())
    assert dataset.problems == ()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_cut_file_never_changes_a_whole_object_in_silence(tmp_path, writer):
    name, text = next(iter(writer().items()))
    cut = text[: len(text) // 2]
    dataset = read(tmp_path, IMAGES | writer() | {name: cut, "backgrounds/c.png": picture()})
    assert dataset.problems


def test_all_formats_together_give_each_object_once(tmp_path):
    files = {name: text for writer in WRITERS for name, text in writer().items()}
    dataset = read(tmp_path, IMAGES | files)
    assert points_of(dataset) == EXPECTED
    assert "annotated twice; it is used once" in causes(dataset)


def test_files_that_disagree_about_an_object_are_reported(tmp_path):
    moved = OBJECTS | {"b.png": [OBJECTS["b.png"][0] + 5]}
    dataset = read(tmp_path, IMAGES | coco() | wide_csv(moved))
    assert list(points_of(dataset)) == ["a.png"]
    assert "b.png: Left out: it is annotated twice, in coco.json and wide.csv" in causes(dataset)


def coco_file(annotations, categories=({"id": 1, "keypoints": ["p", "q", "r"]},)):
    images = [{"id": 1, "file_name": "a.png"}, {"id": 2, "file_name": "b.png"}]
    objects = [{"image_id": "1", "category_id": 1} | one for one in annotations]
    document = {"images": images, "annotations": objects, "categories": categories}
    return IMAGES | {"c.json": json.dumps(document)}


def test_coco_keeps_hidden_points_crowds_attributes_and_backgrounds(tmp_path):
    face = {"keypoints": [1, 2, 2, 3, 4, 1, 9, 9, 0], "attributes": {"yaw": 15}}
    dataset = read(tmp_path, coco_file([face, {"bbox": [5, 6, 7, 8], "iscrowd": 1}]))
    assert points_of(dataset) == {"a.png": [[(1, 2), (3, 4), None], [None] * 3], "b.png": []}
    first, crowd = dataset.photos[0].annotations
    assert (first.box, first.ignore, first.attributes) == (None, False, {"yaw": 15})
    assert (crowd.box, crowd.ignore) == ((5, 6, 7, 8), True)
    assert dataset.problems == ()


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ({"keypoints": [1, 2, 2]}, "for each of 3 points"),
        ({"keypoints": "none"}, "keypoints: Input should be a valid list"),
        ({"bbox": [1, 2, 0, 4]}, "box is empty"),
        ({"bbox": [1, 2, float("nan"), 4]}, "box is incomplete"),
        ({"bbox": [900, 2, 3, 4]}, "wholly outside the 200x120 image"),
        ({"keypoints": [1e99, 2, 2] * 3}, "too large"),
        ({}, "neither a box nor a point"),
    ],
)
def test_an_image_that_loses_its_object_does_not_become_a_background(tmp_path, annotation, cause):
    dataset = read(tmp_path, coco_file([annotation]))
    assert [photo.name for photo in dataset.photos] == ["b.png"]
    assert cause in causes(dataset)


def test_coco_reports_other_categories_and_unknown_images(tmp_path):
    categories = [{"id": 1, "keypoints": ["p"]}, {"id": 2, "name": "car"}]
    car = {"category_id": 2, "bbox": [1, 1, 5, 5]}
    dataset = read(
        tmp_path, coco_file([{"keypoints": [1, 2, 2]}, car, {"image_id": 8}], categories)
    )
    assert points_of(dataset)["a.png"] == [[(1, 2)]]
    assert "1 of 'car'" in causes(dataset)
    assert "no image has the id 8" in causes(dataset)


def test_a_set_of_boxes_has_no_landmarks(tmp_path):
    dataset = read(tmp_path, coco_file([{"bbox": [5, 6, 7, 8]}], [{"id": 1}]))
    assert dataset.landmarks == ()
    assert dataset.photos[0].annotations[0].points.shape == (0, 2)


def test_the_usual_point_count_wins_and_a_tie_is_refused(tmp_path):
    short = {"b.png": [OBJECTS["b.png"][0][:5]]}
    dataset = read(tmp_path, IMAGES | pts(OBJECTS | short))
    assert "b.pts: Left out an object on b: it has 5 points where most" in causes(dataset)
    with pytest.raises(InvalidInputError, match="As many objects have"):
        read(tmp_path, IMAGES | pts({"a.png": OBJECTS["b.png"]} | short))


def test_imglab_boxes_padded_names_and_absent_parts(tmp_path):
    xml = """<dataset><images><image file='a.png'>
      <box top='10' left='20' width='30' height='40'>
        <part name='10' x='1' y='2'/><part name='02' x='3' y='4'/></box>
      <box top='0' left='0' width='9' height='9' ignore='1'>
        <part name='2' x='2147483647' y='2147483647'/></box>
    </image></images></dataset>"""
    dataset = read(tmp_path, A | {"d.xml": xml})
    assert dataset.landmarks == ("2", "10")
    assert points_of(dataset) == {"a.png": [[(3, 4), (1, 2)], [None, None]]}
    first, second = dataset.photos[0].annotations
    assert (first.box, second.ignore) == ((19.5, 9.5, 30, 40), True)


def test_xml_entities_are_refused(tmp_path):
    xml = imglab()["imglab.xml"].replace("<dataset>", '<!DOCTYPE d [<!ENTITY e "x">]><dataset>')
    with pytest.raises(InvalidInputError, match="XML entities"):
        read(tmp_path, IMAGES | {"d.xml": xml})


def cvat_file(shapes, labels=""):
    meta = f"<meta><job><labels>{labels}</labels></job></meta>"
    return A | {"c.xml": f'<annotations>{meta}<image name="a.png">{shapes}</image></annotations>'}


def test_cvat_skeletons_follow_their_definition_and_join_their_box(tmp_path):
    labels = "".join(f"<label><name>{n}</name><parent>fly</parent></label>" for n in "zyx")
    shapes = """<skeleton label="fly" group_id="4"><attribute name="sex">f</attribute>
        <points label="x" outside="0" occluded="1" points="1.5,2.5"/>
        <points label="y" outside="1" occluded="0" points="7,7"/>
        <points label="z" outside="0" occluded="0" points="3.5,4.5"/></skeleton>
      <box label="fly" xtl="0" ytl="0" xbr="9" ybr="9"/>
      <box label="fly" xtl="40" ytl="50" xbr="60" ybr="60" rotation="90" group_id="4"/>
      <polygon label="leaf" points="1,1;2,2;3,1"/>"""
    dataset = read(tmp_path, cvat_file(shapes, labels))
    assert dataset.landmarks == ("z", "y", "x")
    assert points_of(dataset) == {"a.png": [[None] * 3, [(3, 4), None, (1, 2)]]}
    fly = dataset.photos[0].annotations[1]
    assert fly.box == pytest.approx((44.5, 44.5, 10, 20))
    assert fly.attributes == {"sex": "f"}
    assert causes(dataset) == "c.xml: Left out 1 of <polygon>."


def test_cvat_labels_are_parts_of_one_object(tmp_path):
    shapes = '<points label="tip" points="1.5,2.5"/><points label="eye" points="3.5,4.5;5.5,6.5"/>'
    dataset = read(tmp_path, cvat_file(shapes))
    assert dataset.landmarks == ("eye_0", "eye_1", "tip")
    assert points_of(dataset) == {"a.png": [[(3, 4), (5, 6), (1, 2)]]}
    with pytest.raises(InvalidInputError, match="same point twice"):
        read(tmp_path, cvat_file(shapes * 2))


def studio_file(*annotations, image="https://example.org/photos/a.png?token=1"):
    return A | {"s.json": json.dumps([{"data": {"image": image}, "annotations": annotations}])}


def test_label_studio_needs_a_parent_for_a_point_in_two_boxes(tmp_path):
    boxes = [
        region("rectanglelabels", "fly", 0, 0, width=size, height=size) | {"id": f"r{size}"}
        for size in (50, 60)
    ]
    point = region("keypointlabels", "tip", 5, 6)
    with pytest.raises(InvalidInputError, match="lies in 2 boxes"):
        read(tmp_path, studio_file({"result": [*boxes, point]}))
    dataset = read(tmp_path, studio_file({"result": [*boxes, point | {"parentID": "r60"}]}))
    assert points_of(dataset) == {"a.png": [[None], [(5, 6)]]}


def test_label_studio_annotations_of_one_task_must_agree_or_name_the_truth(tmp_path):
    first, second = ({"result": [region("keypointlabels", "tip", x, 6)]} for x in (5, 50))
    with pytest.raises(InvalidInputError, match="annotated twice"):
        read(tmp_path, studio_file(first, second))
    for pair in (
        (first, second | {"ground_truth": True}),
        (first | {"was_cancelled": True}, second),
    ):
        assert points_of(read(tmp_path, studio_file(*pair))) == {"a.png": [[(50, 6)]]}


def test_label_studio_tells_an_empty_annotation_from_none(tmp_path):
    assert points_of(read(tmp_path, studio_file({"result": []}))) == {"a.png": []}
    with pytest.raises(InvalidInputError, match="not known to be a background"):
        read(tmp_path, studio_file())


def test_label_studio_json_min(tmp_path):
    point = region("keypointlabels", "tip", 5, 6)["value"]
    task = {"img": "/data/local-files/?d=my%20set/a.png", "kp": [point], "annotation_id": 3}
    assert points_of(read(tmp_path, A | {"s.json": json.dumps([task])})) == {"a.png": [[(5, 6)]]}


def test_tps_decimal_commas_missing_points_and_curves(tmp_path):
    text = "lm=2\n10,50000 19,00000\n-1,00000 -1,00000\nCURVES=1\nPOINTS=1\n5 5\nID=a\nLM3=1\n1 2 3"
    dataset = read(tmp_path, A | {"w.tps": text + "\nIMAGE=a.png"})
    assert points_of(dataset) == {"a.png": [[(10.5, 100), None]]}
    assert "1 of CURVES= block" in causes(dataset)
    assert "specimen at line 8: its landmarks are three-dimensional" in causes(dataset)


def test_files_that_mark_different_objects_are_joined_with_a_note(tmp_path):
    first, second = ({"a.png": [points]} for points in OBJECTS["a.png"])
    dataset = read(tmp_path, A | coco(first) | wide_csv(second))
    assert points_of(dataset) == {"a.png": EXPECTED["a.png"]}
    assert "wide.csv: Another file marks other objects on a.png" in causes(dataset)
