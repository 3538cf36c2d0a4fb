// The reference's waveform. Drag an end of the loop to move it, or drag anywhere else to mark a new loop.

import { clamp, element, onDrag, set, withStyle } from "./elements.js";

const SHORTEST_LOOP_S = 0.5;
const BARS = 520;
const HEIGHT = 120;
const GRIP_REACH_PX = 22;
const SHORTEST_DRAG_PX = 6;

export function loopEditor(buffer, onChange) {
  const [part, head] = [element("span", "part"), element("span", "head")];
  const node = element("div", "waveform", part, drawing(buffer), head);
  const shortest = Math.min(Math.round(SHORTEST_LOOP_S * buffer.sampleRate), buffer.length);
  const percent = (frame) => `${(100 * frame) / buffer.length}%`;
  const self = {
    node,
    span: [0, buffer.length],
    isWhole: () => self.span[0] === 0 && self.span[1] === buffer.length,
    // A loop that is too short grows away from `fixed` where there is room.
    mark(fixed, moved) {
      let [start, stop] = [Math.min(fixed, moved), Math.max(fixed, moved)];
      if (stop - start < shortest) {
        start = clamp(moved >= fixed ? fixed : fixed - shortest, 0, buffer.length - shortest);
        stop = start + shortest;
      }
      self.span = [start, stop];
    },
    draw(position) {
      withStyle(node, { from: percent(self.span[0]), to: percent(self.span[1]), at: percent(position ?? 0) });
      set(head, { hidden: position === null });
    },
  };

  let pressedX, fixed, isMoving;
  const frameAt = (x) => {
    const box = node.getBoundingClientRect();
    return Math.round(buffer.length * clamp((x - box.left) / box.width, 0, 1));
  };
  const press = ({ clientX }) => {
    const frame = frameAt(clientX);
    const [near, far] = [...self.span].sort((a, b) => Math.abs(a - frame) - Math.abs(b - frame));
    const isGrip = (Math.abs(near - frame) / buffer.length) * node.clientWidth <= GRIP_REACH_PX;
    [pressedX, fixed, isMoving] = [clientX, isGrip ? far : frame, false];
    return true;
  };
  const drag = ({ clientX }) => {
    isMoving ||= Math.abs(clientX - pressedX) >= SHORTEST_DRAG_PX;
    if (isMoving) self.mark(fixed, frameAt(clientX));
  };
  onDrag(node, press, drag, () => isMoving && onChange());
  return self;
}

function drawing(buffer) {
  const peaks = new Float32Array(BARS);
  for (let channel = 0; channel < buffer.numberOfChannels; channel++) {
    buffer.getChannelData(channel).forEach((sample, frame) => {
      const bar = Math.floor((frame * BARS) / buffer.length);
      peaks[bar] = Math.max(peaks[bar], Math.abs(sample));
    });
  }
  const canvas = Object.assign(element("canvas"), { width: 2 * BARS, height: HEIGHT });
  const pen = canvas.getContext("2d");
  const highest = Math.max(...peaks) || 1;
  pen.fillStyle = "#4a5868";
  peaks.forEach((peak, bar) => {
    const height = Math.max((0.9 * HEIGHT * peak) / highest, 3);
    pen.fillRect(2 * bar, (HEIGHT - height) / 2, 2, height);
  });
  return canvas;
}
