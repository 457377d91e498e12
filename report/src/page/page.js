// The page is complete without this script, which adds sorting, the filter and values on hover.
function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = header.closest("table").tBodies[0];
  const order = (a, b) => "n" in a.dataset && "n" in b.dataset
    ? a.dataset.n - b.dataset.n
    : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  const rows = [...body.rows].sort((a, b) => sign * order(a.cells[header.cellIndex], b.cells[header.cellIndex]));
  for (const row of rows) body.append(row);
}
for (const header of document.querySelectorAll("th")) {
  header.onclick = () => sortBy(header);
  header.onkeydown = event => { if (event.key === "Enter") sortBy(header); };
}

for (const map of document.querySelectorAll(".heat")) {
  const nights = map.dataset.nights.split(",");
  const rows = [...map.querySelectorAll(".row[id]")];
  const box = map.querySelector("input");
  box.hidden = false;
  box.oninput = () => {
    const words = box.value.toLowerCase().split(" ").filter(Boolean);
    for (const row of rows) {
      const text = `${row.children[0].textContent} ${row.children[1].textContent} `.toLowerCase();
      // `size=8` must not find size=80.
      row.hidden = !words.every(word => text.includes(/=\d+$/.test(word) ? word + " " : word));
    }
    const shown = rows.filter(row => !row.hidden).length;
    map.querySelector("output").value = words.length ? `${shown} of ${rows.length} points` : "";
  };
  map.onmousemove = event => {
    const strip = event.target.closest("a");
    if (!strip) return;
    const { left, width } = strip.getBoundingClientRect();
    const night = Math.min(nights.length - 1, Math.max(0, Math.floor((event.clientX - left) / width * nights.length)));
    const value = strip.dataset.values.split(",")[night];
    const ratio = value / 100;
    const time = `${ratio.toFixed(2)} times the reference, about ${Number((ratio * strip.dataset.reference).toPrecision(3))} µs`;
    strip.title = `${nights[night]}: ${value === "" ? "not measured" : isNaN(ratio) ? value : time}`;
  };
}

const folded = [...document.querySelectorAll("details")];
addEventListener("beforeprint", () => folded.forEach(section => section.open = true));
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = () => document.querySelector(link.hash).closest("details")?.setAttribute("open", "");
}
