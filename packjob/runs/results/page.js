
// A click on a column's heading sorts by it, and another reverses that. Missing values come last.
const body = document.querySelector("#results tbody");
const headings = [...document.querySelectorAll("#results th")];
const key = (text) => {
  const number = Number(text.split(" [")[0]);
  return ["-", "nan"].includes(text) ? null : Number.isNaN(number) ? text : number;
};
const compare = (a, b) =>
  typeof a === "number" && typeof b === "number"
    ? a - b
    : String(a).localeCompare(String(b), undefined, { numeric: true });

for (const heading of headings) {
  heading.querySelector("button").addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...body.rows].map((row) => [key(row.cells[heading.cellIndex].textContent), row]);
    rows.sort(([a], [b]) => (a === null) - (b === null) || sign * compare(a, b));
    for (const [, row] of rows) body.append(row);
  });
}
