// Talks to the server, and asks for a key when it wants one. Addresses are relative, for proxies.

import { byId, element } from "./dom.js";

const storedKey = () => sessionStorage.getItem("canthus-key");
let asking = null;

function askForKey(cause) {
  asking ??= new Promise((resolve) => {
    const dialog = byId("key-dialog");
    byId("key-cause").textContent = cause;
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem("canthus-key", byId("key").value.trim());
      byId("key").value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return asking;
}

/** `asksOn` lists the statuses that open the key dialog. */
export async function request(path, { json, asksOn = [401, 403], ...options } = {}) {
  for (;;) {
    const headers = storedKey() ? { Authorization: `Bearer ${storedKey()}` } : {};
    if (json) {
      headers["Content-Type"] = "application/json";
      options.body = JSON.stringify(json);
    }
    const response = await fetch(path, { ...options, headers }).catch(() => {
      throw new Error("The server does not answer.");
    });
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    const cause = problem.detail ?? `The server answered ${response.status}.`;
    if (!asksOn.includes(response.status) || !(await askForKey(cause))) {
      throw Object.assign(new Error(cause), { status: response.status, problems: problem.problems });
    }
  }
}

export const call = async (path, options) => (await request(path, options)).json();

export function openSocket(path) {
  const address = new URL(path, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const bytes = new TextEncoder().encode(storedKey() ?? "");
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return new WebSocket(address, hex ? ["canthus", `key.${hex}`] : ["canthus"]);
}

/** Figures of {drawing, caption}. They are fetched, since an img cannot send the key. */
export function gallery(entries) {
  // An imported card may name any address, and the key must go nowhere else.
  const own = /^\/v1\/datasets\/\w+\/drawings\/\w+\.jpg$/;
  const figures = entries.map(({ drawing, caption }) => {
    const picture = own.test(drawing) && element("img", { alt: `The points on ${caption}` });
    if (picture) {
      picture.onload = () => URL.revokeObjectURL(picture.src);
      request(drawing.slice(1), { asksOn: [] })
        .then(async (response) => (picture.src = URL.createObjectURL(await response.blob())))
        .catch(() => picture.remove()); // It went with its dataset.
    }
    return element("figure", {}, picture, element("figcaption", {}, caption));
  });
  return element("div", { className: "gallery" }, figures);
}
