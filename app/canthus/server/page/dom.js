// Builds elements. Strings always become text, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

export function table(headings, rows) {
  const head = element("tr", {}, headings.map((text) => element("th", { scope: "col" }, text)));
  const body = rows.map((cells) => element("tr", {}, cells.map((cell) => element("td", {}, cell))));
  const whole = element("table", {}, element("thead", {}, head), element("tbody", {}, body));
  return element("div", { className: "scroll", tabIndex: 0 }, whole);
}

export const fixed = (value, digits) => (typeof value === "number" ? value.toFixed(digits) : "–");

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function showError(error) {
  Object.assign(byId("alert"), { hidden: !error, textContent: error?.message ?? "" });
}

/** Wraps a user's action, so that its failure is shown. */
export const action = (work) => async (...values) => {
  showError(null);
  try {
    await work(...values);
  } catch (error) {
    showError(error);
  }
};

/** The button opens the hidden file input, and `take` gets the chosen file. */
export function onFile(button, input, take) {
  byId(button).onclick = () => byId(input).click();
  byId(input).onchange = ({ target }) => {
    const [file] = target.files;
    target.value = ""; // So that choosing the same file again counts.
    if (file) take(file);
  };
}
