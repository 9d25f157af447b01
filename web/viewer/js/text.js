// A message's text as chat shows it: code, quotes, links, mentions and emoji, with searched words marked.
// The patterns only choose which element a stretch of text goes into. None of it is parsed as markup.

import { byId, el, link } from "./dom.js";

const EMOJI = new Map(Object.entries(JSON.parse(byId("emoji").textContent)));

// Controls and direction marks end an address, so that it reads as what it opens.
const ADDRESS = String.raw`https?:\/\/[^\s<>"\x60\p{C}\u3001-\u303f\uff01-\uff0f]+`;
const INLINE = new RegExp(
  [
    String.raw`\x60(?<code>[^\x60\n]+)\x60`,
    String.raw`!?\[(?<label>[^\[\]\n]{0,300})\]\((?<target>https?:\/\/(?:[^\s()\p{C}]|\([^\s()\p{C}]*\))+)\)`,
    String.raw`<(?<enclosed>${ADDRESS})>`,
    String.raw`(?<address>${ADDRESS})`,
    String.raw`(?<![\w*])\*\*(?<strong>[^\s*](?:[^*\n]{0,300}[^\s*])?)\*\*(?![\w*])`,
    String.raw`^#{2,4} (?<heading>[^#\n].*)`,
    String.raw`(?<![\p{L}\p{N}_.\/])(?<mention>@[\p{L}\p{N}_](?:[\p{L}\p{M}\p{N}_.\-]{0,60}[\p{L}\p{M}\p{N}_])?)`,
    String.raw`<a?(?<custom>:\w{1,64}:)\d{1,24}>`,
  ].join("|"),
  "gimu",
);
// A run of codes, but no part of `12:100:1` or `std::link::x`.
const SHORT_CODES = /(?<![\d:])(?::[\w+-]{1,64}:)+(?![a-z\d])/gi;
const SHORT_CODE = /:([^:]+):(?::skin-tone-([2-6]):)?/g;
const FENCE = /\n?```(?:[\w+#-]{0,20}[ \t]*\r?\n)?([^]*?)(?:\r?\n)?```[ \t]*(?:\r?\n)?/;
const QUOTE = /((?:^> .*\r?\n?)+)/m;

export const withEmoji = (text) => text.replace(SHORT_CODES, (run) => run.replace(SHORT_CODE, toEmoji));

function toEmoji(code, name, tone) {
  const emoji = EMOJI.get(name.toLowerCase().replaceAll("-", "_"));
  return emoji ? emoji + (tone ? String.fromCodePoint(0x1f3f9 + Number(tone)) : "") : code;
}

/** `highlight(text)` gives the nodes for a stretch of plain text. */
export function richText(text, highlight = (plain) => plain) {
  const prose = (part, kind = "prose") => part !== "" && el("span", { class: kind }, inline(part, highlight));
  const quote = (part) => prose(part.replace(/^> /gm, "").trimEnd(), "prose quote");
  const code = (part) => el("pre", { dir: "ltr" }, el("code", {}, highlight(part)));
  return alternate(text, FENCE, (part) => alternate(part, QUOTE, prose, quote), code);
}

/** `pattern` has one group. What it captures goes to `inside`, and the rest to `outside`. */
const alternate = (text, pattern, outside, inside) =>
  text.split(pattern).flatMap((part, index) => (index % 2 ? inside(part) : outside(part)));

function inline(text, highlight) {
  const plain = (part) => highlight(withEmoji(part));
  const nodes = [];
  let done = 0;
  for (const found of text.matchAll(INLINE)) {
    const { code, label, target, enclosed, address, strong, heading, mention, custom } = found.groups;
    const url = enclosed ?? (address && withoutPunctuation(address));
    nodes.push(plain(text.slice(done, found.index)));
    done = found.index + (address ? url : found[0]).length;
    if (code) nodes.push(el("code", { dir: "ltr" }, highlight(code)));
    else if (url) nodes.push(labelled(url, url, highlight) ?? highlight(url));
    else if (target) nodes.push(labelled(label || target, target, highlight) ?? plain(found[0]));
    else if (strong || heading) nodes.push(el("b", {}, inline(strong ?? heading, highlight)));
    else if (mention) nodes.push(el("bdi", { class: "mention" }, highlight(mention)));
    else nodes.push(plain(custom));
  }
  return [...nodes, plain(text.slice(done))];
}

/** A label, or a user name in the address, can claim to be any site, so the real one stands beside it. */
function labelled(label, target, highlight) {
  const anchor = link(target, highlight(label));
  if (!anchor || (label === target && !anchor.username)) return anchor;
  return [anchor, el("bdi", { class: "host" }, ` (${anchor.host})`)];
}

/** Leaves out the end of the sentence, and a bracket that the address did not open. */
function withoutPunctuation(address) {
  const times = (character) => address.split(character).length;
  const spare = { ")": times(")") - times("("), "]": times("]") - times("[") };
  let end = address.length;
  while (".,;:!?'*’”»".includes(address[end - 1]) || spare[address[end - 1]]-- > 0) end--;
  return address.slice(0, end);
}
