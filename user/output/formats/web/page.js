// Sorting, filtering and copying for the tables that html.c writes, and the choice of a listing.
(() => {
  "use strict";

  const byText = new Intl.Collator("en", { numeric: true }).compare; // line 9 comes before line 10

  function sort(table, heading) {
    const numeric = heading.className === "number";
    const order = heading.getAttribute("aria-sort");
    const descending = order ? order === "ascending" : numeric;
    const value = (row) => {
      const cell = row.cells[heading.cellIndex];
      return numeric ? +cell.dataset.value : cell.textContent;
    };
    const rows = [...table.tBodies[0].rows].map((row) => [value(row), row]);
    rows.sort(([a], [b]) => (numeric ? a - b : byText(a, b)) * (descending ? -1 : 1));
    table.tBodies[0].replaceChildren(...rows.map(([, row]) => row));
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  }

  function filter(table, wanted) {
    for (const row of table.tBodies[0].rows) {
      const names = [...row.querySelectorAll(".name, .place")].map((cell) => cell.textContent);
      row.hidden = !names.join(" ").toLowerCase().includes(wanted.toLowerCase());
    }
    const { rows } = table.tBodies[0], shown = [...rows].filter((row) => !row.hidden).length;
    table.closest("section").querySelector(".filtered").textContent =
      !wanted ? "" : shown ? `${shown} of these ${rows.length} rows match.` : "No row here matches the filter.";
  }

  // The rows in view, for a pull request. A name's punctuation is escaped, so that it stays text.
  function markdown(table) {
    const cells = (row) => [...row.cells].filter((cell) => cell.className !== "bar");
    const line = (texts) => `| ${texts.join(" | ")} |\n`;
    const text = (cell) => cell.textContent.replace(/[\\`*_[\]<>|&#@~$!]/g, "\\$&");
    const [head, ...body] = [...table.rows].filter((row) => !row.hidden).map(cells);
    const rule = head.map((cell) => (cell.className === "number" ? "--:" : "---"));
    return [head.map(text), rule, ...body.map((row) => row.map(text))].map(line).join("");
  }

  // Of a file's functions with one name, that which starts last before the line.
  function showSource(name, place) {
    const [, file, line] = place.match(/^(.*?)(?::(\d+))?$/s);
    const listings = [...document.querySelectorAll(".listing")];
    const distance = (listing) => (line ?? 0) - listing.dataset.line >>> 0;
    const [shown] = listings
      .filter(({ children }) => children[0].textContent === name && children[1].textContent === file)
      .sort((a, b) => distance(a) - distance(b));
    for (const listing of listings) listing.hidden = listing !== shown;
    document.getElementById("unlisted").hidden = !!shown;
  }

  const source = document.getElementById("source");
  if (source) {
    addEventListener("frame", (event) => showSource(...event.detail));
    for (const place of document.querySelectorAll("td.place")) {
      place.parentNode.classList.add("opens");
      place.parentNode.addEventListener("click", () => {
        showSource(place.previousSibling.textContent, place.textContent);
        source.scrollIntoView({ block: "nearest" });
      });
    }
  }

  for (const table of document.querySelectorAll("table")) {
    const section = table.closest("section"), copy = section.querySelector(".copy");
    for (const button of table.tHead.querySelectorAll("button"))
      button.addEventListener("click", () => sort(table, button.parentNode));
    const input = section.querySelector("input"), apply = () => filter(table, input.value);
    input.addEventListener("input", apply);
    // After Back, the browser fills the field in again, late and with no event.
    addEventListener("pageshow", () => setTimeout(apply));
    copy.addEventListener("click", async () => {
      const label = copy.textContent;
      try {
        await navigator.clipboard.writeText(markdown(table));
        copy.textContent = "Copied";
      } catch {
        copy.textContent = "The browser refused";
      }
      copy.disabled = true;
      setTimeout(() => Object.assign(copy, { textContent: label, disabled: false }), 1500);
    });
  }
})();
