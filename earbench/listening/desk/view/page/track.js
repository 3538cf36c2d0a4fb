// The current block's SNR, trial by trial.
import { byId, show, signed, svg } from "./dom.js";

const HEIGHT = 190, LEFT = 54, RIGHT = 14, TOP = 10, BOTTOM = 38;

export function showTrack(trials) {
  // A block that was voided whole starts at number 1 again.
  const start = Math.max(0, trials.findLastIndex((trial) => trial.number === 1));
  const points = trials.slice(start).filter((trial) => trial.snr_db !== null && trial.number);
  if (!points.length) return show("track");
  const width = byId("track").clientWidth;
  const snrs = points.map((trial) => trial.snr_db);
  const [least, most] = [Math.min(...snrs), Math.max(...snrs)];
  const step = [1, 2, 5, 10].find((size) => (most - least) / size <= 5) ?? 20;
  const low = Math.floor((least - 0.5) / step) * step;
  const high = Math.ceil((most + 0.5) / step) * step;
  const last = Math.max(20, ...points.map((trial) => trial.number));
  const x = (index) => LEFT + ((index + 0.5) / last) * (width - LEFT - RIGHT);
  const y = (snr) => TOP + ((high - snr) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  const label = (text, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, text);

  const parts = [
    label("SNR (dB)", { transform: `translate(8 ${y((low + high) / 2)}) rotate(-90)` }),
    label(points.some((trial) => trial.void) ? "Number (hollow: voided)" : "Number", {
      x: (width + LEFT) / 2,
      y: HEIGHT - 7,
    }),
  ];
  for (let snr = low; snr <= high; snr += step) {
    parts.push(svg("line", { x1: LEFT, x2: width - RIGHT, y1: y(snr), y2: y(snr) }));
    parts.push(label(signed(snr, 0), { x: LEFT - 8, y: y(snr), "text-anchor": "end" }));
  }
  const every = 5 * Math.ceil(last / 50);
  for (let number = 0; number <= last; number += every) {
    parts.push(label(number || 1, { x: x((number || 1) - 1), y: HEIGHT - BOTTOM + 13 }));
  }
  const line = points.flatMap((trial) => (trial.void ? [] : [x(trial.number - 1), y(trial.snr_db)]));
  parts.push(svg("polyline", { points: line.join(" ") }));
  points.forEach((trial) => {
    const title = svg("title", {}, `No. ${trial.number}: ${signed(trial.snr_db, 1)} dB`);
    parts.push(svg("circle", { cx: x(trial.number - 1), cy: y(trial.snr_db), r: 4, class: trial.void ? "voided" : "" }, title));
  });
  show("track", svg("svg", { height: HEIGHT, role: "img", "aria-label": "SNR by trial" }, ...parts));
}
