// Measures the report in each frame, and leaves the findings in the title.
function measure(frame) {
  const page = frame.document, root = page.documentElement;
  const all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const cut = [];
  for (const cell of all("tbody td, tbody th")) {
    const texts = page.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const number of texts.currentNode.data.matchAll(/(?<!\w)-?\d[\d,.]*(?!\w)/g)) {
        const range = page.createRange();
        range.setStart(texts.currentNode, number.index);
        range.setEnd(texts.currentNode, number.index + number[0].length);
        const hidden = box(range).right > box(cell.closest(".scroll")).right + 1;
        if (hidden || range.getClientRects().length > 1) cut.push(number[0]);
      }
    }
  }
  return {
    overflow: root.scrollWidth - root.clientWidth,
    cut,
    imageWidths: all("img").map(image => image.naturalWidth && box(image).width),
    curveRight: box(page.images[0]).right,
    headlineBottom: box(page.querySelector("#headline")).bottom,
    curveTop: box(page.images[0]).top,
    deadLinks: all("nav a").filter(link => !page.querySelector(link.hash)).length,
    uncaptioned: all("table").filter(table => !table.caption).length,
    unlabelled: all("thead th").filter(header => !header.textContent).length,
    marked: all(".fail, .missing").map(mark => mark.textContent),
  };
}
onload = () => { document.title = JSON.stringify(Array.from(frames, measure)); };
