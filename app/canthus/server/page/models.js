// The Models view: versions, their reports, and which one is current.

import { call, gallery } from "./api.js";
import { chart } from "./chart.js";
import { action, byId, element, fixed, table } from "./dom.js";

const FIGURES = ["Objects", "Found, %", "Error, %", "In tolerance, %"];
const figuresOf = (of) => [fixed(of.objects, 0), fixed(of.found, 1), fixed(of.error, 2), fixed(of.within_tolerance, 1)];

function switchTo(model, version, shown) {
  if (version === model.current) return element("strong", {}, "current");
  const verb = version > model.current ? "Promote" : "Roll back";
  const onclick = action(async () => {
    await call(`v1/models/${model.name}/current`, { method: "PUT", json: { version } });
    await showModels(shown);
    byId(`model-${model.name}`).focus();
  });
  return element("button", { onclick, ariaLabel: `${verb}: ${model.name}@${version}` }, verb);
}

function trainingReport({ validation, curve, comparison, worst, note }) {
  const rows = comparison.current
    ? [["This version", ...figuresOf(comparison.new)], [`Version ${comparison.version}, then current`, ...figuresOf(comparison.current)]]
    : [["This version", ...figuresOf(validation)]];
  const widest = curve.error.at(-1);
  const points = Object.entries(validation.point_errors).map(([name, error]) => [name, fixed(error, 2)]);
  const drawn = worst.map(({ photo, error, drawing }) => ({ drawing, caption: `${photo}: ${error == null ? "missed" : fixed(error, 1)}` }));
  return [
    element("p", { className: "muted" }, "On the images that training kept back. ", note, comparison.reason),
    table(["", ...FIGURES], rows),
    element(
      "div",
      { className: "columns" },
      element("div", {}, element("h3", {}, "Errors"), chart("The % of the objects within each error", curve.error, curve.within, [0, widest / 2, widest])),
      element("div", {}, element("h3", {}, "By point"), table(["Point", "Error, %"], points)),
    ),
    element("h3", {}, "The worst: labels in blue, the model in orange"),
    gallery(drawn),
  ];
}

function reportOf(model, card, shown) {
  const tests = Object.entries(card.accuracy ?? {}).filter(([, figures]) => figures?.found != null);
  return element(
    "div",
    { className: "card" },
    element("div", { className: "bar spread" }, element("h2", {}, `Report of ${shown}`), switchTo(model, card.version, shown)),
    card.report ? trainingReport(card.report) : table(["Test set", ...FIGURES], tests.map(([name, figures]) => [name, ...figuresOf(figures)])),
    card.limits?.length > 0 && [element("h3", {}, "Limits"), element("ul", {}, card.limits.map((text) => element("li", {}, text)))],
    card.terms && element("p", { className: "muted" }, `Terms: ${card.terms}`),
  );
}

function versionsOf(model, shown) {
  const rows = model.versions.toReversed().map(({ version, created, report }) => [
    element("a", { href: `#models/${model.name}@${version}` }, `${model.name}@${version}`),
    created.slice(0, 10),
    fixed(report?.validation?.error, 2),
    switchTo(model, version, shown),
  ]);
  return element(
    "div",
    { className: "card" },
    element("h2", { id: `model-${model.name}`, tabIndex: -1 }, model.name, model.bundled && " (bundled)"),
    table(["Version", "Created", "Error, %", "State"], rows),
    Object.values(model.damaged).map((cause) => element("p", { className: "fault" }, cause)),
  );
}

/** `shown` is the name@version whose report is open, if any. */
export async function showModels(shown) {
  const { models } = await call("v1/models");
  models.sort((one, other) => one.bundled - other.bundled);
  byId("model-list").replaceChildren(...models.map((model) => versionsOf(model, shown)));
  byId("report").replaceChildren();
  for (const model of models) {
    const card = model.versions.find(({ version }) => `${model.name}@${version}` === shown);
    if (card) byId("report").append(reportOf(model, card, shown));
  }
}
