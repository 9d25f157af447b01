// A search: which messages match it, and where its words stand in a text. The rule is the service's own, for the
// file, which has no service to ask.

import { el } from "./dom.js";
import { stem } from "./stems.js";

const FROM = /(?<!\S)from:(?:["“]([^"”]+)["”]?|(\S+))/gi;
const PHRASE = /["“„«]([^"“”»]*)["“”»]/g;
const SHORTEST_PREFIX = 4;
/** A letter or digit of the scripts that put spaces between words and add little to a word's start. */
const ALPHABET = String.raw`[[\p{L}\p{N}]&&[\0-\u058f]]`;
const OTHER_LETTER = String.raw`[\p{L}--[\0-\u058f]]`;
const WORD_BREAK = new RegExp(
  String.raw`[[\s\p{P}]--[#]]+|(?<=${ALPHABET})(?=${OTHER_LETTER})|(?<=${OTHER_LETTER})(?=${ALPHABET})`,
  "v",
);
const BETWEEN = String.raw`(?:[[\s\p{P}]--[#]]+|(?<!${ALPHABET})|(?!${ALPHABET}))`;
const [STARTS, ENDS] = [new RegExp(`^${ALPHABET}`, "v"), new RegExp(`${ALPHABET}$`, "v")];

function fold(text) {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  const plain = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC");
  return plain.toLowerCase().replaceAll("ß", "ss").replaceAll("ς", "σ");
}

const wordsOf = (folded) => folded.split(WORD_BREAK).filter(Boolean);

/** A term gives its matches in a folded text. This one is `words` in a row, of which the last may `goOn`. */
function inRow(words, goOn = false) {
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|\/]/g, "\\$&"));
  const before = STARTS.test(words[0]) ? `(?<!${ALPHABET})` : "";
  const after = ENDS.test(words.at(-1)) && !goOn ? `(?!${ALPHABET})` : "";
  const pattern = new RegExp(before + escaped.join(BETWEEN) + after, "gv");
  return (folded) => [...folded.matchAll(pattern)];
}

/** The word, the start of a longer one, or another form of it. */
function anyForm(word) {
  const exact = inRow([word], [...word].length >= SHORTEST_PREFIX && /\p{L}$/u.test(word));
  if (!/^(?:[a-z]{3,32}|[а-я]{3,32})$/.test(word)) return exact;
  const root = stem(word);
  const alike = new RegExp(`(?<!${ALPHABET})${root.slice(0, -1)}${ALPHABET}{1,8}(?!${ALPHABET})`, "gv");
  return (folded) => [...exact(folded), ...[...folded.matchAll(alike)].filter(([found]) => stem(found) === root)];
}

/** A first name, a last name or a handle will do. */
function nameTerm(name) {
  const words = wordsOf(fold(name));
  return inRow(words.length > 0 ? words : [fold(name)]);
}

export class Query {
  #terms;
  #names;
  #orName;

  /** `from:name` keeps one person's messages, and so does a name with nothing else. */
  constructor(text) {
    this.text = text;
    this.words = text.replace(FROM, " ").trim();
    this.#names = [...text.matchAll(FROM)].map(([, quoted, bare]) => nameTerm(quoted ?? bare));
    this.namesAuthor = this.#names.length > 0;
    this.#orName = this.namesAuthor ? () => [] : nameTerm(this.words);
    const folded = fold(this.words);
    const phrases = [...folded.matchAll(PHRASE)].map(([, phrase]) => wordsOf(phrase)).filter((words) => words.length);
    const terms = [...phrases.map((words) => inRow(words)), ...wordsOf(folded.replace(PHRASE, " ")).map(anyForm)];
    this.#terms = terms.length > 0 ? terms : folded.split(/\s+/).filter(Boolean).map(anyForm);
  }

  matches({ author, text, kind, deleted }) {
    if (deleted || kind === "system") return false;
    const all = (terms, folded) => terms.every((term) => term(folded).length > 0);
    return all([this.#orName], fold(author)) || (all(this.#names, fold(author)) && all(this.#terms, fold(text)));
  }

  /** `text` as nodes, with each word of the query in a `mark`. */
  highlight = (text) => {
    if (this.#terms.length === 0) return text;
    // Folding changes lengths, so each folded unit remembers the character that it came from.
    const characters = text.match(/\P{M}\p{M}*|\p{M}+/gu) ?? [];
    const pieces = characters.map(fold);
    const origins = pieces.flatMap((piece, index) => Array(piece.length).fill(index));
    const folded = pieces.join("");
    const marked = characters.map(() => false);
    for (const term of this.#terms) {
      for (const { 0: found, index } of term(folded))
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
