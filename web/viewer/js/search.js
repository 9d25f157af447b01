// A search: which messages match it, and where its words stand in a text. The rule is the service's own, for the
// file, which has no service to ask.

import { el } from "./dom.js";

const FROM = /(?:^|\s)from:(?:"([^"]+)"?|(\S+))/i;
const SHORTEST_PREFIX = 4;
/** A letter or digit of the scripts that put spaces between words and add little to a word's start. */
const ALPHABET = String.raw`[[\p{L}\p{N}]&&[\0-\u058f]]`;
const OTHER_LETTER = String.raw`[\p{L}--[\0-\u058f]]`;
const WORD_BREAK = new RegExp(
  String.raw`[[\s\p{P}]--[#]]+|(?<=${ALPHABET})(?=${OTHER_LETTER})|(?<=${OTHER_LETTER})(?=${ALPHABET})`,
  "v",
);
const [STARTS, ENDS] = [new RegExp(`^${ALPHABET}`, "v"), new RegExp(`${ALPHABET}$`, "v")];

function fold(text) {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  const plain = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC");
  return plain.toLowerCase().replaceAll("ß", "ss").replaceAll("ς", "σ");
}

function pattern(word) {
  const isPrefix = [...word].length >= SHORTEST_PREFIX && /\p{L}$/u.test(word);
  const before = STARTS.test(word) ? `(?<!${ALPHABET})` : "";
  const after = ENDS.test(word) && !isPrefix ? `(?!${ALPHABET})` : "";
  return new RegExp(before + word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") + after, "gv");
}

export class Query {
  #patterns;
  #name;

  /** `from:name` keeps one person's messages, and so does a name with nothing else. */
  constructor(text) {
    const from = FROM.exec(text);
    this.text = text;
    this.author = from && (from[1] ?? from[2]);
    this.words = text.replace(FROM, " ").trim();
    this.#name = fold(this.author ?? this.words);
    const words = fold(this.words).split(WORD_BREAK).filter(Boolean);
    this.#patterns = (words.length > 0 ? words : fold(this.words).split(/\s+/).filter(Boolean)).map(pattern);
  }

  matches({ author, text, kind, deleted }) {
    if (deleted || kind === "system") return false;
    const [folded, named] = [fold(text), fold(author) === this.#name];
    const worded = this.#patterns.every((word) => folded.search(word) >= 0);
    return this.author ? named && worded : named || worded;
  }

  /** `text` as nodes, with each word of the query in a `mark`. */
  highlight = (text) => {
    if (this.#patterns.length === 0) return text;
    // Folding changes lengths, so each folded unit remembers the character that it came from.
    const characters = text.match(/\P{M}\p{M}*|\p{M}+/gu) ?? [];
    const pieces = characters.map(fold);
    const origins = pieces.flatMap((piece, index) => Array(piece.length).fill(index));
    const folded = pieces.join("");
    const marked = characters.map(() => false);
    for (const word of this.#patterns) {
      for (const { 0: found, index } of folded.matchAll(word))
        marked.fill(true, origins[index], origins[index + found.length - 1] + 1);
    }
    const nodes = [];
    for (let start = 0, end; start < marked.length; start = end) {
      end = marked.indexOf(!marked[start], start);
      if (end < 0) end = marked.length;
      const run = characters.slice(start, end).join("");
      nodes.push(marked[start] ? el("mark", {}, run) : run);
    }
    return nodes;
  };
}
