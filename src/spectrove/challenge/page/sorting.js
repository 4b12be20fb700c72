for (const header of document.querySelectorAll("th")) {
  header.querySelector("button").addEventListener("click", () => {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const isNumeric = header.classList.contains("number");
    const body = header.closest("table").tBodies[0];
    const key = (row) => {
      const cell = row.cells[header.cellIndex];
      return isNumeric ? cell.dataset.order : cell.firstElementChild.textContent || undefined;
    };
    const compare = (one, other) => {
      const [a, b] = [key(one), key(other)];
      // Empty cells stay last in either direction.
      if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
      return sign * (isNumeric ? a - b : a.localeCompare(b, undefined, { numeric: true }));
    };
    body.append(...[...body.rows].sort(compare));
    for (const each of header.parentElement.cells) each.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  });
}
