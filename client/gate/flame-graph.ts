/** A flame graph as an SVG file that needs nothing else, with callers above their callees. */
import { escapeXml } from "../../core/escape.ts";
import { type Frame, visibleCallees } from "../../core/flame-graph.ts";
import { KERNEL_FRAME } from "../../core/profile.ts";
import { DIFF_LEGEND, frameLabel } from "../../core/profile-diff.ts";

/** In pixels. */
const WIDTH = 1200;
const ROW_HEIGHT = 20;
const CHARACTER_WIDTH = 7.3;
const PADDING = 4;
const HEADING_ROWS = 3;

/** A differential graph is coloured by growth, and any other by whose work a frame is. */
function colourOf({ name, growthPercent }: Frame): string {
  if (growthPercent === undefined && name.startsWith(KERNEL_FRAME)) return "#f8b98a";
  if (!growthPercent) return "#e3e0da";
  return growthPercent > 0 ? "#f5a097" : "#a9c4ec";
}

export function drawFlameGraph(root: Frame, title: string, legend = DIFF_LEGEND): string {
  const shapes: string[] = [];
  let rows = 0;
  const textAt = (x: number, row: number, words: string): string =>
    `<text x="${(x + PADDING).toFixed(1)}" y="${(row + 0.7) * ROW_HEIGHT}">${escapeXml(words)}</text>`;

  function draw(frame: Frame, samplesBefore: number, row: number): void {
    const [x, width] = [(WIDTH * samplesBefore) / root.count, (WIDTH * frame.count) / root.count];
    const label = frameLabel(frame, root.count);
    const room = Math.floor((width - PADDING) / CHARACTER_WIDTH);
    const box = `x="${x.toFixed(1)}" y="${row * ROW_HEIGHT}" width="${width.toFixed(1)}" height="${ROW_HEIGHT}"`;
    const words =
      room < 3 ? "" : textAt(x, row, label.length > room ? `${label.slice(0, room - 1)}…` : label);
    shapes.push(
      `<g><title>${escapeXml(label)}</title><rect ${box} fill="${colourOf(frame)}" stroke="#fff"/>${words}</g>`,
    );
    rows = Math.max(rows, row + 1);
    let before = samplesBefore;
    for (const callee of visibleCallees(frame, root.count)) {
      draw(callee, before, row + 1);
      before += callee.count;
    }
  }

  draw(root, 0, HEADING_ROWS);
  const height = rows * ROW_HEIGHT;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" font-family="monospace" font-size="12">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    textAt(0, 0, title),
    textAt(0, 1, `${legend} Point at a frame for its whole name.`),
    ...shapes,
    "</svg>\n",
  ].join("\n");
}
