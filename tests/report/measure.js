// Runs in the harness page of test_browser.py, and measures each report in its fixed-width iframe.

const hasOverlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
  && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;

function computeLuminance(colour) {
  const [red, green, blue] = colour.match(/[\d.]+/g).map(value => value / 255)
    .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

function computeContrastRatio(element) {
  let backgroundElement = element;
  while (getComputedStyle(backgroundElement).backgroundColor === "rgba(0, 0, 0, 0)") {
    backgroundElement = backgroundElement.parentElement;
  }
  const style = getComputedStyle(element);
  const foreground = element.tagName === "text" ? style.fill : style.color;
  const [dark, light] = [foreground, getComputedStyle(backgroundElement).backgroundColor]
    .map(computeLuminance).sort((a, b) => a - b);
  return (light + 0.05) / (dark + 0.05);
}

function getTextBounds(element) {
  const range = element.ownerDocument.createRange();
  range.selectNodeContents(element);
  return range.getBoundingClientRect();
}

function findLabelCollisions(figure) {
  const labels = [...figure.querySelectorAll("text, .plot span")].filter(label => label.getClientRects().length);
  const boxes = labels.map(getTextBounds), figureBox = figure.getBoundingClientRect();
  return labels.flatMap((label, index) => {
    const isOverflowing = boxes[index].left < figureBox.left - 8 || boxes[index].right > figureBox.right + 8;
    const overlappingLabels = labels.filter((_, otherIndex) => otherIndex > index
      && hasOverlap(boxes[index], boxes[otherIndex]));
    return [...(isOverflowing ? ["the edge"] : []), ...overlappingLabels.map(other => other.textContent)]
      .map(target => `${label.textContent} overlaps ${target}`);
  });
}

function measureFrame(frame) {
  const page = frame.contentDocument, queryAll = selector => [...page.querySelectorAll(selector)];
  const textElements = queryAll("body *").filter(element => element.getClientRects().length
    && [...element.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim()));
  return {
    width: frame.contentWindow.innerWidth,
    scrollWidth: page.documentElement.scrollWidth,
    fetchedUrls: frame.contentWindow.performance.getEntriesByType("resource").map(entry => entry.name),
    minContrastRatio: Math.min(...textElements.map(computeContrastRatio)),
    minFontSize: Math.min(...textElements.map(element => parseFloat(getComputedStyle(element).fontSize))),
    altTexts: queryAll("figure").map(figure => figure.querySelector("svg[role=img]")?.ariaLabel ?? ""),
    labelCollisions: queryAll("figure").flatMap(findLabelCollisions),
    overflowingTables: queryAll(".scroll").filter(box => box.scrollWidth > box.clientWidth + 1)
      .map(box => box.innerText.slice(0, 40)),
  };
}

addEventListener("load", () => {
  const frames = [...document.querySelectorAll("iframe")];
  const measurements = Object.fromEntries(frames.map(frame => [frame.name, measureFrame(frame)]));
  document.body.textContent = JSON.stringify(measurements);
});
