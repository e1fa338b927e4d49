"""Versions are immutable, numbered once, checked, and safe to publish twice."""

import json
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import canthus
from canthus.errors import ConflictError, DamagedModelError, InvalidInputError, NotFoundError
from canthus.store import modelfile
from canthus.store.bucket import StorageError
from canthus.store.bundled import bundled_folder, replace_bundled
from canthus.store.leases import Leases
from canthus.store.models import ModelStore
from support.models import plain_pipeline


def publish(store, count, name="wings"):
    return [store.publish(name, plain_pipeline(seed=seed), {}) for seed in range(count)]


def points_of(model):
    return model.detect(np.zeros((100, 100), np.uint8))[0].points


def at_once(work, count=8):
    barrier = Barrier(count)

    def run(index):
        barrier.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def test_a_published_model_answers_as_it_did(store, data_dir):
    pipeline = plain_pipeline()
    store.publish("wings", pipeline, {})
    model = canthus.load("wings", data_dir)
    assert (model.name, model.version, model.landmarks) == ("wings", 1, pipeline.landmarks)
    assert np.array_equal(points_of(model), points_of(canthus.Model("wings", 1, pipeline)))


def test_the_card_holds_the_facts_but_they_cannot_forge_it(store):
    facts = {"terms": "mine", "accuracy": {"nme": np.float32(2.5), "ap": np.nan}, "version": 9}
    store.publish("wings", plain_pipeline(), facts)
    card = store.card("wings")
    assert (card["name"], card["version"], card["format_version"]) == ("wings", 1, 1)
    assert (card["terms"], card["accuracy"]) == ("mine", {"nme": 2.5, "ap": None})
    assert len(card["checksum"]) == 64


def test_the_first_version_is_current_until_another_is_promoted(store):
    assert publish(store, 3) == [1, 2, 3]
    assert store.load("wings").version == 1
    for version in [3, 2] * 6:
        store.promote("wings", version)
        assert store.load("wings").version == version
    assert store.load("wings@1").version == 1


def test_a_deleted_number_is_never_used_again(store, data_dir):
    publish(store, 2)
    store.delete("wings@2")
    assert publish(store, 1) == [3]
    store.promote("wings", 3)
    store.delete("wings")
    assert store.names() == ["face68"]
    assert not list(data_dir.rglob("*.safetensors"))
    assert publish(store, 1) == [4]
    assert store.load("wings").version == 4


def test_the_current_version_is_deleted_only_when_it_is_the_last(store):
    publish(store, 2)
    with pytest.raises(ConflictError, match="current"):
        store.delete("wings@1")
    store.delete("wings@2")
    store.delete("wings@1")
    assert store.versions("wings") == []


def test_what_does_not_exist_is_refused_with_what_does(store):
    publish(store, 2)
    with pytest.raises(NotFoundError, match="face68, wings"):
        store.load("wing")
    with pytest.raises(NotFoundError, match="1, 2"):
        store.promote("wings", 3)
    with pytest.raises(NotFoundError):
        store.delete("wings@0")
    assert store.versions("wings") == [1, 2]


@pytest.mark.parametrize(
    "reference", ["", "../x", "a/b", ".a", "a b", "a\n", "a@", "a@x", "a" * 65]
)
def test_a_malformed_name_is_refused(store, reference):
    with pytest.raises(InvalidInputError):
        store.load(reference)
    with pytest.raises(InvalidInputError):
        store.publish(reference, plain_pipeline(), {})


def test_overlapping_publishers_each_get_a_number(store):
    numbers = at_once(lambda index: store.publish("wings", plain_pipeline(), {"by": index}))
    assert sorted(numbers) == list(range(1, 9))
    assert [store.card(f"wings@{number}")["by"] for number in numbers] == list(range(8))


def test_one_key_publishes_once_even_when_its_runs_overlap(store):
    numbers = at_once(lambda i: store.publish("wings", plain_pipeline(seed=i), {}, f"job{i % 2}"))
    assert store.versions("wings") == [1, 2]
    assert numbers in ([1, 2] * 4, [2, 1] * 4)


def test_a_late_retry_does_not_bring_back_a_deleted_version(store):
    store.publish("wings", plain_pipeline(), {}, "job")
    store.delete("wings")
    assert store.publish("wings", plain_pipeline(), {}, "job") == 1
    assert store.versions("wings") == []


def test_a_full_disk_leaves_the_store_whole_and_lets_versions_go(store, data_dir):
    publish(store, 2)
    before = sorted(data_dir.rglob("*"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(StorageError, match="cannot be written"):
            store.publish("wings", plain_pipeline(), {}, "job")
        after = sorted(data_dir.rglob("*"))
        store.delete("wings@2")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert after == before
    assert store.publish("wings", plain_pipeline(), {}, "job") == 3


def test_an_export_carries_the_model_to_another_store(store, tmp_path):
    publish(store, 1)
    store.publish("wings", plain_pipeline(seed=5), {"terms": "mine"}, "job")
    other = ModelStore(tmp_path / "other")
    card = other.import_file(store.export_file("wings@2"))
    assert (card["version"], card["imported_from"]["version"], card["terms"]) == (1, 2, "mine")
    assert card["checksum"] == store.card("wings@2")["checksum"] != store.card("wings")["checksum"]
    assert np.array_equal(points_of(other.load("wings")), points_of(store.load("wings@2")))


def test_every_flipped_bit_and_every_cut_is_noticed():
    data = modelfile.encode("wings", 1, plain_pipeline(), {"terms": "mine"})
    for at in range(len(data)):
        flipped = data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
        for damaged in (flipped, data[:at]):
            with pytest.raises(DamagedModelError):
                modelfile.decode(damaged, "The file")


def test_a_later_format_is_refused_by_its_number(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "FORMAT_VERSION", 2)
        data = modelfile.encode("wings", 1, plain_pipeline(), {})
    with pytest.raises(DamagedModelError, match="format version 2"):
        store.import_file(data)


@pytest.mark.parametrize("content", [b"", b"not a model at all"])
def test_a_damaged_version_is_listed_never_promoted_and_can_be_deleted(store, data_dir, content):
    publish(store, 2)
    (data_dir / "models/wings/2.safetensors").write_bytes(content)
    assert "wings@2 is damaged" in store.summary("wings").damaged[2]
    with pytest.raises(DamagedModelError):
        store.promote("wings", 2)
    store.delete("wings@2")
    assert store.summary("wings").damaged == {}


@pytest.mark.parametrize("name", ["face68", "face7", "Face7"])
def test_bundled_names_are_protected(store, name):
    for change in (
        lambda: store.publish(name, plain_pipeline(), {}),
        lambda: store.import_file(store.export_file("face68"), name),
        lambda: store.delete(name),
    ):
        with pytest.raises(ConflictError, match="bundled"):
            change()


def test_reading_a_bundled_model_writes_nothing(store, data_dir):
    assert store.load("face68").version == store.summary("face68").current == 1
    assert not data_dir.exists()


def test_a_copied_version_outlives_an_upgrade_that_drops_it(store, data_dir, tmp_path):
    store.copy_bundled()
    upgrade = tmp_path / "upgrade/face68/2.safetensors"
    upgrade.parent.mkdir(parents=True)
    upgrade.write_bytes(modelfile.encode("face68", 2, plain_pipeline(68, seed=1), {}))
    upgraded = ModelStore(data_dir, tmp_path / "upgrade")
    assert upgraded.load("face68").version == 2
    assert np.array_equal(points_of(upgraded.load("face68@1")), points_of(store.load("face68")))
    upgraded.promote("face68", 1)
    assert upgraded.load("face68").version == 1


def test_the_same_bundled_number_with_another_checksum_is_an_error(store, tmp_path):
    store.copy_bundled()
    store.copy_bundled()
    card = replace_bundled(tmp_path / "bundled", "face68", plain_pipeline(68, seed=1), {})
    assert json.loads((tmp_path / "bundled/face68/1.json").read_text()) == card
    with pytest.raises(ConflictError, match="another checksum"):
        store.copy_bundled()


def test_each_shipped_model_loads_and_matches_its_readable_card(data_dir):
    store = ModelStore(data_dir)
    for file in bundled_folder().glob("*/*.safetensors"):
        reference = f"{file.parent.name}@{file.stem}"
        card = json.loads(file.with_suffix(".json").read_text(encoding="utf-8"))
        assert store.card(reference) == card
        assert list(canthus.load(reference).landmarks) == card["landmarks"]
    assert not data_dir.exists()


def test_a_lease_has_one_holder_though_its_file_comes_and_goes(tmp_path):
    leases, holders = Leases(tmp_path), []

    def hold(_):
        with leases.hold("job"):
            holders.append(1)
            time.sleep(0.02)
            alone = len(holders) == 1 and leases.is_held("job")
            holders.pop()
        return alone

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(hold, range(12)))
    assert not leases.is_held("job")
    assert not list(tmp_path.iterdir())
