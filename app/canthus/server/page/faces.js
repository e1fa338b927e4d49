// Shows a detection: its points on the picture, and its figures beside it.

import { byId, counted, element, fixed, table } from "./dom.js";

const [BLUE, ORANGE] = ["#00aaff", "#ff7800"];
const LONGEST_SIDE = 1600;

/** Without `marked`, the picture already has its points. */
export function paint(source, { image, faces }, marked = true) {
  const canvas = byId("picture");
  const scale = Math.min(LONGEST_SIDE / Math.max(image.width, image.height), 2);
  [canvas.width, canvas.height] = [image.width * scale, image.height * scale];
  const pen = canvas.getContext("2d");
  pen.drawImage(source, 0, 0, canvas.width, canvas.height);
  pen.setTransform(scale, 0, 0, scale, scale / 2, scale / 2);
  faces.forEach(({ id, box, landmarks }, index) => {
    const radius = Math.max(Math.max(box.width, box.height) / 100, 1.2 / scale);
    Object.assign(pen, { strokeStyle: BLUE, fillStyle: BLUE, lineWidth: radius / 2 });
    pen.font = `bold ${Math.max(10 * radius, 16 / scale)}px system-ui`;
    pen.textBaseline = "top";
    pen.fillText(id ?? index + 1, box.x + 2 * radius, box.y + 2 * radius);
    if (!marked) return;
    pen.strokeRect(box.x, box.y, box.width, box.height);
    for (const { x, y, confidence, visible } of landmarks) {
      pen.fillStyle = visible && confidence >= 0.5 ? BLUE : ORANGE;
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  });
  [canvas.hidden, byId("hint").hidden] = [false, true];
}

function pointsOf({ landmarks }, index) {
  const details = element("details", {}, element("summary", {}, `Points of face ${index + 1}`));
  const row = (point) => [point.name, fixed(point.x, 1), fixed(point.y, 1), fixed(point.confidence, 2), point.visible ? "yes" : "no"];
  const fill = () => details.append(table(["Point", "x", "y", "Confidence", "Visible"], landmarks.map(row)));
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

export function list({ model, faces }, withPoints) {
  const status = `${faces.length ? counted(faces.length, "face") : "No face"}, by ${model.name}@${model.version}.`;
  if (byId("detect-status").textContent !== status) byId("detect-status").textContent = status;
  const rows = faces.map(({ id, score, pose, landmarks }, index) => [
    id ?? index + 1,
    fixed(score, 2),
    fixed(landmarks.reduce((sum, point) => sum + point.confidence, 0) / landmarks.length, 2),
    ...["yaw", "pitch", "roll"].map((angle) => (pose ? `${Math.round(pose[angle])}°` : "–")),
  ]);
  const card = element(
    "div",
    { className: "card" },
    table(["#", "Score", "Confidence", "Yaw", "Pitch", "Roll"], rows),
    element("p", { className: "muted" }, "Orange points are hidden, or their confidence is under 0.5."),
    withPoints && faces.map(pointsOf),
  );
  byId("faces").replaceChildren(...(faces.length ? [card] : []));
}
