// A line chart whose axes start at zero.

import { element } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [400, 190, 40, 20, 12, 26];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const label = (value) => String(Number(value.toPrecision(2)));

export function chart(caption, xs, ys, ticks) {
  const [widest, highest] = [Math.max(...xs, ...ticks) || 1, Math.max(...ys) || 1];
  const across = (x) => LEFT + ((WIDTH - LEFT - RIGHT) * x) / widest;
  const up = (y) => HEIGHT - BOTTOM - ((HEIGHT - BOTTOM - TOP) * y) / highest;
  const points = xs.map((x, index) => [across(x), up(ys[index])]);
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": caption },
    ...[0, highest / 2, highest].flatMap((y) => [
      shape("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: up(y), y2: up(y) }),
      shape("text", { x: LEFT - 6, y: up(y) + 4, "text-anchor": "end" }, label(y)),
    ]),
    ...ticks.map((x) => shape("text", { x: across(x), y: HEIGHT - 6, "text-anchor": "middle" }, label(x))),
    shape("polyline", { points: points.join(" ") }),
    ...(points.length < 20 ? points : []).map(([cx, cy]) => shape("circle", { cx, cy, r: 3.5 })),
  );
  return element("figure", {}, picture, element("figcaption", {}, caption));
}
