const collator = new Intl.Collator("en", { numeric: true });

// In both directions, numbers come first, then words, then empty cells.
function rank(cell) {
  return "value" in cell.dataset ? 0 : /^[–\s]*$/.test(cell.textContent) ? 2 : 1;
}

function compareCells(a, b, sign) {
  if (rank(a) !== rank(b)) return rank(a) - rank(b);
  if (rank(a) > 0) return sign * collator.compare(a.textContent, b.textContent);
  return sign * (a.dataset.value - b.dataset.value) || 0;
}

// Each key column stays beside the one before it, as long as they leave room for the data.
function pinKeys(table) {
  const box = table.parentElement;
  const widths = [...table.querySelectorAll("thead .key")].map(cell => cell.getBoundingClientRect().width);
  let left = 0;
  widths.forEach((width, column) => {
    const pinned = column === 0 || left + width < 0.62 * box.clientWidth;
    for (const row of table.rows) {
      row.cells[column].style.left = pinned ? `${left}px` : "auto";
      row.cells[column].style.zIndex = pinned ? "" : 0;
    }
    left += width;
    if (pinned) box.style.scrollPaddingLeft = `${left}px`;
  });
}

// Each press on a heading moves on: ascending, descending, then the order as written.
for (const table of document.querySelectorAll(".scroll table")) {
  pinKeys(table);
  new ResizeObserver(() => pinKeys(table)).observe(table.parentElement);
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

addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("section > details")) folded.open = true;
});

// A browser leaves a heading where it is if any of it shows, even from under a pinned column.
addEventListener("focusin", ({ target }) => {
  if (target.matches("th:not(.key) button:not(:active)")) {
    target.parentElement.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
});
