// The Detect view: a photo that is chosen, dropped or pasted, or the camera.

import { call, request } from "./api.js";
import { cameraIsOn, stopCamera, toggleCamera } from "./camera.js";
import { action, byId, element, onFile } from "./dom.js";
import { list, paint } from "./faces.js";

let photo = null;
let latest = 0;

function query() {
  const model = byId("detect-model").value.trim();
  return new URLSearchParams(model ? { model } : {});
}

const detect = action(async (file) => {
  const turn = ++latest;
  const post = { method: "POST", body: (photo = file) };
  stopCamera();
  [byId("picture").hidden, byId("hint").hidden] = [true, false];
  byId("faces").replaceChildren();
  byId("detect-status").textContent = "";
  const answer = await call(`v1/detect?${query()}`, post);
  // Browsers cannot show some formats, and ignore others' rotation, so the server draws those.
  const isJpeg = new Uint8Array(await file.slice(0, 2).arrayBuffer()).join() === "255,216";
  let picture = isJpeg ? await createImageBitmap(file).catch(() => null) : null;
  const own = picture?.width === answer.image.width && picture?.height === answer.image.height;
  if (!own) picture = await createImageBitmap(await (await request(`v1/draw?${query()}`, post)).blob());
  if (turn !== latest) return;
  paint(picture, answer, own);
  list(answer, true);
});

export function takePhoto(file) {
  location.hash = "detect";
  detect(file);
}

export async function showDetect() {
  // A detect-only key cannot list the models, and may still type a name.
  const { models = [], default: usual } = await call("v1/models", { asksOn: [401] }).catch(() => ({}));
  const names = models.flatMap(({ name, versions }) => [name, ...versions.map(({ version }) => `${name}@${version}`)]);
  byId("model-names").replaceChildren(...names.map((value) => element("option", { value })));
  byId("detect-model").placeholder = usual ?? "default";
}

onFile("choose-photo", "photo", detect);
const camera = action(() => {
  [photo, latest] = [null, latest + 1];
  return toggleCamera(query());
});
byId("camera").onclick = camera;
byId("detect-model").onchange = () => {
  if (photo) return detect(photo);
  if (cameraIsOn()) camera().then(camera); // Off, and on again with the new model.
};
