const collator = new Intl.Collator("en", { numeric: true });

// Cells without a value come last in both directions.
function compareCells(a, b, sign) {
  const [x, y] = [a.dataset.value, b.dataset.value];
  if (x === undefined && y === undefined) return sign * collator.compare(a.textContent, b.textContent);
  if (x === undefined || y === undefined) return x === undefined ? 1 : -1;
  return x === y ? 0 : sign * (Number(x) - Number(y));
}

// Each press on a heading moves on: ascending, descending, then the order as written.
for (const table of document.querySelectorAll("table")) {
  const headings = [...table.tHead.rows[0].cells];
  const written = [...table.tBodies[0].rows];
  headings.forEach((heading, column) => {
    heading.querySelector("button").addEventListener("click", () => {
      const order = { null: "ascending", ascending: "descending" }[heading.getAttribute("aria-sort")];
      const rows = [...written];
      for (const other of headings) other.removeAttribute("aria-sort");
      if (order) {
        heading.setAttribute("aria-sort", order);
        const sign = order === "ascending" ? 1 : -1;
        rows.sort((a, b) => compareCells(a.cells[column], b.cells[column], sign));
      }
      table.tBodies[0].append(...rows);
    });
  });
}

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("details:not([open])")];
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});
