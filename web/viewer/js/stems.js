// A folded word without its regular English or Russian ending. The service's Snowball stemmers know many more.

const SHORT = /^(?:[^aeiouy]+[aeiouy][^aeiouywx]|[aeiouy][^aeiouy])$/;
const RUSSIAN_ENDING = /(?<=...)(?:[аяыи]ми|[ое]го|[ое]му|[ая][хмя]|[ое][вми]|[ыи][иех]|ое|ую|[аеиоуыьюя])$/;

export function stem(word) {
  if (!/^[a-z]+$/.test(word)) return word.replace(RUSSIAN_ENDING, "");
  const singular = word.replace(/(?<=..i)e[sd]$|(?<=[aeiouy].*[^su])s$/, "");
  let root = singular.replace(/(?<=[aeiouy].*)(?:(?<!e)ed|ing)$/, "");
  if (root !== singular) root = SHORT.test(root) ? `${root}e` : root.replace(/(?<=..)([bdfgmnprt])\1$/, "$1");
  if (root.endsWith("e") && root.length > 3 && !SHORT.test(root.slice(0, -1))) return root.slice(0, -1);
  return root.replace(/(?<=.[^aeiouy])y$/, "i");
}
