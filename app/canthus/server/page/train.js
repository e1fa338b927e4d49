// The Train view: datasets, and jobs as they run.

import { call, gallery } from "./api.js";
import { chart } from "./chart.js";
import { action, byId, counted, element, fixed, onFile, showError } from "./dom.js";

const POLL_MILLISECONDS = 700;
const MOST_PROBLEMS = 200;
const cards = new Map();
let timer = null;

function problemsOf(problems) {
  const rows = problems.slice(0, MOST_PROBLEMS).map(({ file, cause }) => element("li", {}, element("strong", {}, file), ": ", cause));
  const cut = problems.length > rows.length ? `, the first ${rows.length} of them` : "";
  if (!rows.length) return [element("p", {}, "No problems.")];
  return [element("h3", {}, counted(problems.length, "problem") + cut), element("ul", { className: "scroll", tabIndex: 0 }, rows)];
}

async function showDataset(id) {
  if (!id) return byId("dataset-facts").replaceChildren();
  const { name, images, objects, landmarks, problems, samples } = await call(`v1/datasets/${id}`);
  byId("dataset-facts").replaceChildren(
    element("p", {}, `${name}: ${counted(images, "image")}, ${counted(objects, "object")}, ${counted(landmarks.length, "point")} each.`),
    gallery(samples.map(({ photo, drawing }) => ({ drawing, caption: photo }))),
    ...problemsOf(problems),
  );
}

async function listDatasets(chosen) {
  const { datasets } = await call("v1/datasets");
  const options = datasets.map(({ id, name }) => element("option", { value: id, selected: id === chosen }, name));
  byId("dataset").replaceChildren(element("option", { value: "" }, "a stored dataset"), ...options);
  await showDataset(byId("dataset").value);
}

export const upload = action(async (file) => {
  const name = file.name.replace(/\.zip$/i, "").slice(0, 200);
  byId("upload-status").textContent = `Uploading and checking ${file.name}…`;
  try {
    const { id } = await call(`v1/datasets?${new URLSearchParams({ name })}`, { method: "POST", body: file });
    await listDatasets(id);
    byId("job-model").focus();
  } catch (error) {
    byId("dataset").value = "";
    byId("dataset-facts").replaceChildren(...(error.problems ? problemsOf(error.problems) : []));
    throw error;
  } finally {
    byId("upload-status").textContent = "";
  }
});

/** Only the parts that change are replaced, so that the Cancel button keeps the focus. */
function cardOf(job) {
  if (!cards.has(job.id)) {
    const cancel = element("button", {}, "Cancel");
    cancel.onclick = action(() => call(`v1/jobs/${job.id}/cancel`, { method: "POST" }).then(listJobs));
    const [title, body] = [element("h3", {}), element("div", {})];
    const whole = element("div", { className: "card" }, element("div", { className: "bar spread" }, title, cancel), body);
    cards.set(job.id, { whole, title, body, cancel });
  }
  const card = cards.get(job.id);
  if (card.shown === JSON.stringify(job)) return card.whole;
  card.shown = JSON.stringify(job);
  card.title.textContent = `${job.model}: ${job.state}`;
  card.cancel.hidden = Boolean(job.finished);
  const steps = job.history.map((_, index) => index + 1);
  const left = job.seconds_left == null ? "" : `, about ${job.seconds_left} s left`;
  const version = job.result && `${job.result.model}@${job.result.version}`;
  card.body.replaceChildren(element(
    "div",
    {},
    !job.finished && element("progress", { value: job.progress, ariaLabel: `Progress of ${job.model}` }),
    !job.finished && element("p", { className: "muted" }, (job.stage ?? "Waiting for a worker") + left),
    job.error && element("p", { className: "fault" }, job.error),
    steps.length > 0 && chart(`Validation error after each stage: now ${fixed(job.validation_error, 2)}%`, steps, job.history.map(({ error }) => error), steps),
    version && element("p", {}, element("a", { href: `#models/${version}` }, `Read the report of ${version}`)),
  ));
  return card.whole;
}

async function listJobs() {
  stopWatching();
  const watch = () => {
    stopWatching();
    if (!byId("train-view").hidden) timer = setTimeout(() => listJobs().then(() => failing && showError(null), showError), POLL_MILLISECONDS);
  };
  let failing = false;
  const { jobs } = await call("v1/jobs?limit=10").catch((error) => {
    failing = ![401, 403].includes(error.status); // An outage passes; a refused key does not.
    if (failing) watch();
    throw error;
  });
  const wanted = jobs.length ? jobs.map(cardOf) : [element("p", { className: "muted" }, "None yet.")];
  if (wanted.some((card, index) => card !== byId("jobs").children[index])) byId("jobs").replaceChildren(...wanted);
  if (jobs.some((job) => !job.finished)) watch();
}

export const stopWatching = () => clearTimeout(timer);

export async function showTrain() {
  await listDatasets(byId("dataset").value);
  await listJobs();
}

onFile("choose-zip", "zip", upload);
byId("dataset").onchange = action(({ target }) => showDataset(target.value));
byId("job-form").onsubmit = action(async (event) => {
  event.preventDefault();
  if (!byId("dataset").value) throw new Error("Upload or choose a dataset first.");
  const json = {
    dataset: byId("dataset").value,
    model: byId("job-model").value.trim(),
    preset: byId("preset").value,
    bundled_weights: byId("bundled").checked,
  };
  await call("v1/jobs", { method: "POST", json });
  await listJobs();
  byId("jobs").firstChild.scrollIntoView({ block: "nearest" });
});
