const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const box = document.querySelector("input");
const entries = [...document.querySelectorAll("article")].map((node) => ({ node, text: fold(node.textContent) }));
box.hidden = entries.length === 0;
box.addEventListener("input", () => {
  const words = fold(box.value).split(/[\s?!,"]+/);
  for (const { node, text } of entries) node.hidden = !words.every((word) => text.includes(word));
  for (const part of document.querySelectorAll("section")) part.hidden = !part.querySelector("article:not([hidden])");
  const shown = entries.filter(({ node }) => !node.hidden).length;
  document.querySelector("[role=status]").textContent = box.value.trim() && `${shown} of ${entries.length} match.`;
});
