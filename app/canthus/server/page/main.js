// Switches between the views, and takes files that are dropped or pasted anywhere.

import { stopCamera } from "./camera.js";
import { showDetect, takePhoto } from "./detect.js";
import { action, byId } from "./dom.js";
import { showModels } from "./models.js";
import { showTrain, stopWatching, upload } from "./train.js";

const VIEWS = { detect: showDetect, train: showTrain, models: showModels };

const route = action(async () => {
  const [asked, detail] = location.hash.slice(1).split("/");
  const view = Object.hasOwn(VIEWS, asked) ? asked : "detect";
  stopCamera();
  stopWatching();
  for (const name of Object.keys(VIEWS)) {
    byId(`${name}-view`).hidden = name !== view;
    document.querySelector(`nav a[href="#${name}"]`).ariaCurrent = name === view ? "page" : null;
  }
  await VIEWS[view](detail);
  if (detail) scrollTo(0, 0);
});

function take(event, [file]) {
  if (!file) return;
  event.preventDefault();
  if (!/\.zip$/i.test(file.name)) return takePhoto(file);
  location.hash = "train";
  upload(file);
}

addEventListener("hashchange", route);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => take(event, event.dataTransfer.files));
addEventListener("paste", (event) => take(event, event.clipboardData.files));
route();
