// Plays a page's sounds as the booth's mixer does. All is scheduled in whole frames of the audio clock.

const FADE_S = 0.005;
const LOOKAHEAD_S = 0.03;

// parcels.py describes the format.
export function decode(parcel, sampleRate) {
  const head = new DataView(parcel);
  const bytes = new Uint8Array(parcel);
  const [count, numberOfChannels] = [head.getUint32(0, true), head.getUint32(4, true)];
  let at = 8 + 12 * count;
  return Array.from({ length: count }, (_, sound) => {
    const [length, step] = [head.getUint32(8 + 12 * sound, true), head.getFloat64(12 + 12 * sound, true)];
    const buffer = new AudioBuffer({ length, numberOfChannels, sampleRate });
    for (let channel = 0; channel < numberOfChannels; channel++) {
      const samples = buffer.getChannelData(channel);
      for (let frame = 0; frame < length; frame++, at += 3) {
        samples[frame] = step * (((bytes[at] << 8) | (bytes[at + 1] << 16) | (bytes[at + 2] << 24)) >> 8);
      }
    }
    return buffer;
  });
}

export class Player {
  constructor(context) {
    this.context = context;
    this.rate = context.sampleRate;
    this.fade = Math.round(FADE_S * this.rate);
    this.ramp = Float32Array.from({ length: this.fade }, (_, n) => 0.5 - 0.5 * Math.cos((Math.PI * (n + 0.5)) / this.fade));
    // Silent until a volume is set.
    this.volume = new GainNode(context, { gain: 0 });
    this.volume.connect(context.destination);
    this.load([]);
  }

  load(buffers) {
    this.buffers = buffers;
    this.voices = [];
  }

  setGain(gainDb, isSmooth = false) {
    const [gain, now] = [10 ** (gainDb / 20), this.context.currentTime];
    this.volume.gain.cancelScheduledValues(now);
    if (isSmooth) this.volume.gain.setTargetAtTime(gain, now, FADE_S);
    else this.volume.gain.setValueAtTime(gain, now);
  }

  get now() {
    return Math.round(this.context.currentTime * this.rate);
  }

  // The index of the sound that loops, or that sounds at this moment; else null.
  get playing() {
    const now = this.now;
    return this.voices.find((voice) => !voice.isCut && now < voice.end && (voice.loop || voice.begin <= now))?.index ?? null;
  }

  get isBusy() {
    return this.voices.some((voice) => !voice.isCut && this.now < voice.end);
  }

  // The frame of a loop that is being played; else null.
  get position() {
    const voice = this.voices.at(-1);
    return voice?.loop && !voice.isCut ? positionOf(voice, Math.max(this.now, voice.begin)) : null;
  }

  playedS(index) {
    const now = this.now;
    const own = this.voices.filter((voice) => voice.index === index);
    return own.reduce((sum, voice) => sum + Math.max(Math.min(now, voice.end) - voice.begin, 0), 0) / this.rate;
  }

  // The old sound fades out before the new one fades in, and the position carries over.
  loop(index, { span = [0, this.buffers[index].length], restart = false } = {}) {
    const buffer = this.#looped(this.buffers[index], ...span);
    const last = this.voices.at(-1);
    const goesOn = last?.loop && !last.isCut && !restart;
    const begin = this.stop();
    const position = goesOn ? positionOf(last, begin) : span[0];
    const offset = span[0] <= position && position < span[1] ? position - span[0] : 0;
    this.#start({ index, begin, end: Infinity, loop: span, offset }, buffer);
  }

  // Each plays once, whole and unfaded. Returns their voices.
  inTurn(indices, delayS = 0, gapS = 0) {
    let begin = this.stop() + Math.round(delayS * this.rate);
    return indices.map((index) => {
      const voice = { index, begin, end: begin + this.buffers[index].length, loop: null, offset: 0 };
      begin = voice.end + Math.round(gapS * this.rate);
      return this.#start(voice, this.buffers[index]);
    });
  }

  // Returns the first frame of the silence.
  stop() {
    const soon = this.now + Math.ceil((LOOKAHEAD_S + 2 * (this.context.baseLatency ?? 0)) * this.rate);
    for (const voice of this.voices.filter((each) => !each.isCut && each.end > soon + this.fade)) {
      voice.isCut = true;
      if (!voice.loop && voice.begin >= soon) {
        voice.source.stop();
        voice.end = voice.begin = -1;
        continue;
      }
      const from = Math.max(soon, voice.begin + this.fade);
      voice.end = from + this.fade;
      this.#follow(voice.out.gain, [...this.ramp].reverse().concat(0), from);
      voice.source.stop(voice.end / this.rate);
    }
    this.voices = this.voices.filter((voice) => voice.begin >= 0);
    return this.voices.reduce((latest, voice) => Math.max(latest, voice.end), soon);
  }

  // Times are those of performance.now(). Call it once all has been stopped.
  events(names) {
    return this.voices.flatMap(({ index, begin, end, zeroMs }) => [
      ["sound_onset", zeroMs + (1000 * begin) / this.rate, names[index]],
      ["sound_offset", zeroMs + (1000 * end) / this.rate, names[index]],
    ]);
  }

  #start(voice, buffer) {
    const { context } = this;
    const source = new AudioBufferSourceNode(context, { buffer, loop: Boolean(voice.loop) });
    const [into, out] = [new GainNode(context), new GainNode(context)];
    if (voice.offset) this.#follow(into.gain, [...this.ramp, 1], voice.begin);
    source.connect(into).connect(out).connect(this.volume);
    source.addEventListener("ended", () => {
      out.disconnect();
      voice.source = null; // It holds a copy of the sound.
    });
    source.start(voice.begin / this.rate, voice.offset / this.rate);
    const stamp = context.getOutputTimestamp?.();
    const zeroMs = stamp?.performanceTime
      ? stamp.performanceTime - 1000 * stamp.contextTime
      : performance.now() - 1000 * context.currentTime;
    this.voices.push(Object.assign(voice, { source, out, zeroMs, isCut: false }));
    return voice;
  }

  #follow(gain, values, frame) {
    gain.setValueCurveAtTime(Float32Array.from(values), frame / this.rate, this.fade / this.rate);
  }

  #looped(whole, start, stop) {
    const length = stop - start;
    const buffer = new AudioBuffer({ length, numberOfChannels: whole.numberOfChannels, sampleRate: this.rate });
    for (let channel = 0; channel < whole.numberOfChannels; channel++) {
      const samples = buffer.getChannelData(channel);
      samples.set(whole.getChannelData(channel).subarray(start, stop));
      for (let n = 0; n < Math.min(this.fade, length >> 1); n++) {
        samples[n] *= this.ramp[n];
        samples[length - 1 - n] *= this.ramp[n];
      }
    }
    return buffer;
  }
}

function positionOf({ loop: [start, stop], begin, offset }, frame) {
  return start + ((offset + frame - begin) % (stop - start));
}
