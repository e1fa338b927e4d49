"""The web page, in headless Chromium. With PAGE_SCREENSHOTS, a folder, it saves pictures there."""

import os
import re
import zipfile
from pathlib import Path

import cv2
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from canthus.store.models import ModelStore
from support.jobs import ENDLESS, ended, submit, upload, working
from support.models import bundled
from support.servers import PATIENCE, program

MARKUP = "<img src=x onerror=alert(1)>"
SIZES = {"wide": (1280, 900), "narrow": (360, 740)}
expect.set_options(timeout=40_000)
TRAINING = PATIENCE * 1000


@pytest.fixture
def page(grace_hopper, tmp_path):
    """Its camera shows a portrait. It may neither raise, run markup nor call another site."""
    camera = tmp_path / "camera.mjpeg"
    camera.write_bytes(cv2.imencode(".jpg", cv2.imread(str(grace_hopper)))[1].tobytes() * 3)
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags += [f"--use-file-for-fake-video-capture={camera}", "--no-proxy-server"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        page, faults, requests = browser.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        browser.close()
    assert not faults
    assert all(re.match(r"(blob:)?http://127\.0\.0\.1:", url) for url in requests)


def fits_every_screen(page, name):
    for size, (width, height) in SIZES.items():
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("PAGE_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{size}.png", full_page=True)


def choose_by_keyboard(page, button, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).press("Enter")
    chooser.value.set_files(file)


def hand_over(page, kind, file):
    """Drop or paste a file."""
    page.evaluate(
        """([kind, bytes]) => {
            const data = new DataTransfer();
            data.items.add(new File([new Uint8Array(bytes)], "photo"));
            dispatchEvent(kind === "drop" ? new DragEvent(kind, { dataTransfer: data })
                                          : new ClipboardEvent(kind, { clipboardData: data }));
        }""",
        [kind, list(file.read_bytes())],
    )


def pictures_have_loaded(page, inside):
    expect(page.locator(f"{inside} img").first).to_be_visible()
    for picture in page.locator(f"{inside} img").all():
        expect(picture).not_to_have_js_property("naturalWidth", 0)


def test_a_photo_is_chosen_dropped_or_pasted_and_the_camera_is_tracked(
    page, start_server, data_dir, grace_hopper, tmp_path
):
    server = start_server(ModelStore(data_dir), detect_key="eyes", api_key="boss")
    page.goto(str(server.base_url))
    for key, cause in (("wrong", "needs a key"), ("eyes", "key is wrong")):
        expect(page.locator("#key-cause")).to_contain_text(cause)
        fits_every_screen(page, "key")
        page.keyboard.type(f"{key}\n")
    status = page.locator("#detect-status")
    choose_by_keyboard(page, "Choose a photo", grace_hopper)
    expect(status).to_have_text("1 face, by face68@1.")
    (face,) = bundled().detect(grace_hopper)
    expect(page.locator("#faces tbody tr").first).to_contain_text(f"{round(face.pose.yaw)}°")
    colour = page.evaluate(
        "([x, y]) => [...picture.getContext('2d').getImageData(2 * x + 1, 2 * y + 1, 1, 1).data]",
        face.points[30].tolist(),
    )
    assert colour == [0, 170, 255, 255]
    page.get_by_text("Points of face 1").press("Enter")
    expect(page.get_by_role("cell", name="nose_tip")).to_be_attached()
    fits_every_screen(page, "detect")

    Image.new("L", (50, 50)).save(tmp_path / "blank.tif")  # Which Chromium cannot show.
    hand_over(page, "drop", tmp_path / "blank.tif")
    expect(status).to_contain_text("No face")
    hand_over(page, "paste", Path(__file__))
    expect(page.get_by_role("alert")).to_contain_text("not an image")

    page.get_by_label("Model", exact=True).fill("face7")
    page.get_by_role("button", name="Use the camera").click()
    expect(status).to_have_text("1 face, by face7@1.")
    page.get_by_role("button", name="Stop the camera").click()
    page.get_by_role("link", name="Train").click()
    expect(page.locator("#key-cause")).to_contain_text("admin key")


def test_from_upload_to_a_promoted_model_and_back(page, start_server, data_dir, beetles, tmp_path):
    server = start_server(ModelStore(data_dir))
    marked = tmp_path / f"{MARKUP}.zip"
    marked.write_bytes(beetles.read_bytes())
    with zipfile.ZipFile(marked, "a") as archive:
        archive.writestr(f"{MARKUP}.png", b"")
    with working():
        ended(server, submit(server, upload(server, beetles)))
        page.goto(f"{server.base_url}#train")
        choose_by_keyboard(page, "Upload a zip", marked)
        expect(page.get_by_text(f"{MARKUP}: 30 images, 30 objects, 10 points")).to_be_visible()
        expect(page.get_by_text(f"{MARKUP}.png")).to_be_visible()
        pictures_have_loaded(page, "#dataset-facts")
        expect(page.get_by_label("Model's name")).to_be_focused()
        for key in (*"beetles", "Tab", "f", "Tab", "Enter"):
            page.keyboard.press(key)
        job = page.locator("#jobs .card").first
        expect(job).to_contain_text("beetles: running")
        expect(job.get_by_role("img", name="Validation error")).to_be_visible(timeout=TRAINING)
        fits_every_screen(page, "train")
        page.get_by_role("link", name="Read the report of beetles@2").press(
            "Enter", timeout=TRAINING
        )

    report = page.locator("#report")
    expect(report).to_contain_text("Version 1, then current")
    pictures_have_loaded(page, "#report")
    fits_every_screen(page, "report")
    report.get_by_role("button", name="Promote: beetles@2").press("Enter")
    expect(report.locator("strong")).to_have_text("current")
    assert server.get("/v1/models/beetles").json()["current"] == 2
    page.get_by_role("button", name="Roll back: beetles@1").press("Enter")
    expect(report.get_by_role("button", name="Promote: beetles@2")).to_be_visible()
    assert server.get("/v1/models/beetles").json()["current"] == 1

    waiting = submit(server, upload(server, beetles), ENDLESS)
    page.get_by_role("link", name="Train", exact=True).click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#jobs")).to_contain_text("cancelled")
    assert server.get(f"/v1/jobs/{waiting}").json()["state"] == "cancelled"
