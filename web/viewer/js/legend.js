// What tells threads and people apart: a thread's letter and colour, and a person's initials and tint.

import { el } from "./dom.js";

const COLOURS = 8;
const LONGEST_NAME = 36;
const NAME_JOINT = /(?<=\p{Ll})(?=\p{Lu})|(?<=[_.:])/u;
const GOLDEN_ANGLE = 137.5;

const letters = (n) => (n < 26 ? "" : letters(Math.floor(n / 26) - 1)) + String.fromCharCode(65 + (n % 26));

export class Legend {
  #threads = new Map();
  #rested = Array.from({ length: COLOURS }, (_, colour) => colour);
  #hues = new Map();
  #namesakes = new Map();

  /** People get hues in the order in which they are met, so those who talk together get distant ones. */
  person({ author, author_id: id }) {
    if (!this.#namesakes.has(author)) this.#namesakes.set(author, new Map());
    const namesakes = this.#namesakes.get(author);
    if (id && !namesakes.has(id)) namesakes.set(id, namesakes.size + 1);
    const number = namesakes.get(id) ?? 1;
    const key = `${number} ${author}`;
    if (!this.#hues.has(key)) this.#hues.set(key, (this.#hues.size * GOLDEN_ANGLE + 250) % 360);
    return { hue: this.#hues.get(key), number };
  }

  /** A new thread takes the colour that has been out of use longest, so neighbours seldom share one. */
  of(threadId) {
    if (!this.#threads.has(threadId)) {
      this.#threads.set(threadId, { letter: letters(this.#threads.size), colour: this.#rested[0] });
      this.use(threadId);
    }
    return this.#threads.get(threadId);
  }

  use(threadId) {
    const { colour } = this.of(threadId);
    this.#rested.push(...this.#rested.splice(this.#rested.indexOf(colour), 1));
  }
}

export const badge = ({ letter, colour }) => el("span", { class: "badge filled", "data-colour": colour }, letter);

/** A long name loses its middle, since names that begin alike differ at the end. */
export function nameplate(name, { hue, number }) {
  const characters = [...name];
  const shown =
    characters.length > LONGEST_NAME ? `${characters.slice(0, 22).join("")}…${characters.slice(-12).join("")}` : name;
  const initials = name.match(/(?<![\p{L}\p{M}\p{N}])\p{L}/gu)?.slice(0, 2) ?? characters.slice(-2);
  const avatar = el("i", { class: "avatar", "aria-hidden": "true", "data-initials": initials.join("").toUpperCase() });
  avatar.style.setProperty("--hue", hue);
  return el(
    "span",
    { class: "who" },
    avatar,
    el(
      "bdi",
      { class: "author", title: name },
      shown.split(NAME_JOINT).map((part) => [part, el("wbr")]),
    ),
    number > 1 && el("span", { class: "count", title: "Another person of the same name" }, `#${number}`),
  );
}
