"""The tracker, on clips with known motion, from the library, a file and a WebSocket."""

import json
import struct

import cv2
import numpy as np
import pytest

import canthus
from canthus.pipeline.images import read_grey
from canthus.pipeline.tracker import PATIENCE, SEARCH_EVERY
from canthus.pipeline.video import Video, VideoWriter
from canthus.store.models import ModelStore
from support.commands import run
from support.models import bundled, plain_pipeline
from support.servers import socket_to


@pytest.fixture
def heads(grace_hopper, astronaut):
    hopper = cv2.resize(read_grey(grace_hopper)[40:400, 110:420], None, fx=0.55, fy=0.55)
    return hopper, read_grey(astronaut)[20:220, 145:305]


def frame_of(*placed, seed=0):
    """Paste (head, x, y) on a 640x360 grey frame, and add a sensor's noise."""
    frame = np.full((360, 640), 110, np.uint8)
    for head, x, y in placed:
        shift = np.array([(1.0, 0, x), (0, 1, y)])
        cv2.warpAffine(head, shift, (640, 360), frame, borderMode=cv2.BORDER_TRANSPARENT)
    return (
        (frame + np.random.default_rng(seed).normal(0, 4, frame.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


def steps(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=-1).mean()


@pytest.mark.parametrize("name", ["face68", "face7"])
def test_a_still_face_jitters_a_third_as_much(heads, name):
    model, frames = bundled(name), [frame_of((heads[0], 99, 50), seed=seed) for seed in range(40)]
    tracked = [face for (face,) in map(model.tracker().update, frames)]
    assert {face.id for face in tracked} == {1}
    alone = [model.detect(frame)[0].points for frame in frames]
    assert steps([face.points for face in tracked]) < steps(alone) / 3


def test_the_points_do_not_lag_behind_a_moving_face(heads):
    path = [(230 + 200 * np.sin(t / 6), 70 + 50 * np.cos(t / 9)) for t in range(60)]
    frames = [frame_of((heads[0], *place), seed=seed) for seed, place in enumerate(path)]
    tracked = [face for (face,) in map(bundled().tracker().update, frames)]
    alone = (
        np.array([bundled().detect(frame)[0].points for frame in frames]) - np.array(path)[:, None]
    )
    still = np.array([face.points for face in tracked]) - np.array(path)[:, None]
    assert {face.id for face in tracked} == {1}
    assert np.abs(still - alone.mean(axis=0)).mean() < np.abs(alone - alone.mean(axis=0)).mean()


def test_a_change_of_expression_shows_in_the_same_frame(heads):
    tracker, head = bundled().tracker(), heads[0]
    for seed in range(20):
        (before,) = tracker.update(frame_of((head, 99, 50), seed=seed))
    mouth = int(before.points[57, 1]) - 50 - 12
    longer = np.insert(head, [mouth] * 6, head[mouth], axis=0)
    (after,), (alone,) = (f(frame_of((longer, 99, 50))) for f in (tracker.update, bundled().detect))
    assert alone.points[8, 1] - before.points[8, 1] > 3
    assert after.points[8, 1] == pytest.approx(alone.points[8, 1], abs=0.7)


def test_ids_outlast_a_short_occlusion_and_new_faces_get_new_ones(heads):
    tracker, one, other = bundled().tracker(), (heads[0], 30, 50), (heads[1], 400, 90)

    def ids(frames, *placed):
        for seed in range(frames):
            faces = tracker.update(frame_of(*placed, seed=seed))
        return [face.id for face in sorted(faces, key=lambda face: face.box.x)]

    assert ids(1, one) == [1]
    assert ids(SEARCH_EVERY, one, other) == [1, 2]
    assert ids(1, other) == ids(PATIENCE - 1 - SEARCH_EVERY, other) == [2]
    assert ids(SEARCH_EVERY, (heads[0], 110, 90), other) == [1, 2]
    assert ids(PATIENCE + 1) == []
    assert ids(1, one) == [3]


def test_faces_that_cross_keep_their_ids(heads):
    tracker = bundled().tracker()
    for t in range(46):
        faces = tracker.update(
            frame_of((heads[1], 460 - 10 * t, 70), (heads[0], 10 * t, 60), seed=t)
        )
        if t == 0:
            first = [face.id for face in sorted(faces, key=lambda face: face.box.x)]
    assert [face.id for face in sorted(faces, key=lambda face: -face.box.x)] == first


def test_max_faces_a_new_size_and_a_model_without_a_finder(heads):
    frame = frame_of((heads[0], 30, 50), (heads[1], 400, 90))
    tracker = bundled().tracker(max_faces=1)
    assert {face.id for _ in range(12) for face in tracker.update(frame)} == {1}
    assert [face.id for face in tracker.update(np.rot90(frame))] == [2]
    small, large = (heads[1][::2, ::2], 400, 90), (heads[0], 30, 50)
    assert [face.id for face in tracker.update(frame_of(small))] == [3]
    faces = [tracker.update(frame_of(small, large)) for _ in range(SEARCH_EVERY)][-1]
    assert [face.box.x < 200 for face in faces] == [True]
    plain = canthus.Model("plain", 1, plain_pipeline(9))
    tracker = plain.tracker()
    for _ in range(3):
        (face,) = tracker.update(frame)
    np.testing.assert_allclose(face.points, plain.detect(frame)[0].points, atol=0.01)


def write_clip(file, frames):
    writer = VideoWriter(file, 25)
    for frame in frames:
        writer.write(np.dstack([frame] * 3))
    writer.close()
    return file


def test_a_rotated_phone_clip_is_tracked_upright(heads, tmp_path):
    frames = [frame_of((heads[0], 50 + 8 * t, 60), seed=t) for t in range(12)]
    clip = write_clip(tmp_path / "é clip.mp4", map(np.rot90, frames))
    data = bytearray(clip.read_bytes())
    matrix = data.rindex(b"tkhd") + 44  # As a phone does, say that it is to be turned clockwise.
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -(1 << 16), 0)
    clip.write_bytes(data)
    done = run("track", clip, "--draw", tmp_path / "drawn.mp4")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["frame"], line["seconds"]) for line in lines] == [(t, t / 25) for t in range(12)]
    for line, frame in zip(lines, frames, strict=True):
        (face,) = line["faces"]
        assert (line["image"], face["id"]) == ({"width": 640, "height": 360}, 1)
        points = [(point["x"], point["y"]) for point in face["landmarks"]]
        assert np.abs(points - bundled().detect(frame)[0].points).mean() < 1.5
    assert [f.shape for _, f in Video(tmp_path / "drawn.mp4").frames()] == [(360, 640, 3)] * 12


def test_a_bad_video_is_refused_with_the_cause(heads, tmp_path):
    whole = write_clip(tmp_path / "a.avi", [frame_of(seed=t) for t in range(40)]).read_bytes()
    (tmp_path / "cut.avi").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.mp4").write_text("text")
    for name, cause in (
        ("cut.avi", "cut short"),
        ("text.mp4", "not a video"),
        ("no.mp4", "No such"),
    ):
        assert cause in run("track", tmp_path / name, status=1).stderr
    assert "canthus track" in run("detect", tmp_path / "a.avi", status=1).stderr
    run("track", tmp_path / "a.avi", "--draw", tmp_path / "a.avi", "--force", status=1)
    assert (tmp_path / "a.avi").read_bytes() == whole


def test_the_socket_tracks_as_the_library_does_and_outlasts_a_bad_frame(
    start_server, data_dir, heads
):
    server, tracker = start_server(ModelStore(data_dir)), bundled("face7").tracker()
    with socket_to(server, "?model=face7") as socket:
        for t in range(5):
            jpeg = cv2.imencode(".jpg", frame_of((heads[0], 50 + 8 * t, 60), seed=t))[1].tobytes()
            for message in ("text", b"noise", jpeg):
                socket.send(message)
            assert [json.loads(socket.recv())["status"] for _ in range(2)] == [422, 422]
            (face,), (expected,) = json.loads(socket.recv())["faces"], tracker.update(jpeg)
            assert face["id"] == expected.id == 1
            assert face["landmarks"][0]["x"] == pytest.approx(expected.points[0, 0], abs=0.006)
    for query, status in (("?model=nobody", 404), ("?min_face=big", 422), ("?max_faces=0", 422)):
        with socket_to(server, query) as socket:
            assert json.loads(socket.recv())["status"] == status
