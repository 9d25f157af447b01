// The arcs in the transcript's margin, each from a message up to its parent.

import { put, svg } from "./dom.js";
import { isDoubtful } from "./format.js";

/** Draws the arcs of the rows that exist. A parent that has no row gets an arc that leaves by the top. */
export function drawArcs(canvas, list, channel, selected) {
  const origin = list.body.offsetTop;
  const heights = new Map();
  let edge = 0;
  for (const [message, row] of list.rows) {
    const node = row.querySelector(".badge, .system");
    heights.set(message.id, row.offsetTop + node.offsetTop + node.offsetHeight / 2 - origin);
    edge = Math.max(edge, node.offsetLeft);
  }
  const replies = [...list.rows.keys()].filter((message) => message.parent_id);
  const arcs = replies.map((message) => {
    const faded = selected && selected.thread_id !== message.thread_id;
    return svg("path", {
      d: arc(edge, heights.get(message.id), heights.get(message.parent_id) ?? -400),
      class: [isDoubtful(message) && "doubtful", faded && "faded"].filter(Boolean).join(" "),
      "data-colour": channel.legend.of(message.thread_id).colour,
    });
  });
  Object.assign(canvas.style, { top: `${origin}px`, height: `${list.body.offsetHeight}px` });
  put(canvas, arcs);
}

/** Longer arcs swing wider, so that they nest. */
function arc(edge, from, to) {
  const half = (from - to) / 2;
  const width = ((edge - 6) * half) / (half + 50);
  const turn = Math.min(half, width * 2.5);
  const curve = (x, y) => `A${width} ${turn} 0 0 1 ${x} ${y}`;
  return `M${edge} ${from}${curve(edge - width, from - turn)}V${to + turn}${curve(edge, to)}`;
}
