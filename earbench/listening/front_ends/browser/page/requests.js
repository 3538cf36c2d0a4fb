// Asks the server until it answers. Every request may be repeated without harm.

import { byId } from "./elements.js";

const STALLED_MS = 30000;
const WARN_AFTER_MS = 1500;
const LONGEST_WAIT_MS = 4000;
const TRY_AGAIN = [408, 429, 502, 503, 504];

export class Refused extends Error {
  constructor(status) {
    super(`The server answered ${status}.`);
    this.status = status;
  }
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Gives JSON, or an ArrayBuffer of sounds.
export async function once(link, action, message) {
  const stopper = new AbortController();
  let timer;
  const keepAlive = () => {
    clearTimeout(timer);
    timer = setTimeout(() => stopper.abort(), STALLED_MS);
  };
  try {
    keepAlive();
    const headers = { "Content-Type": "application/json" };
    const request = { method: "POST", headers, body: JSON.stringify(message), signal: stopper.signal };
    const response = await fetch(`${link}/${action}`, request);
    if (!response.ok) throw new Refused(response.status);
    const parts = [];
    const reader = response.body.getReader();
    for (let part; !(part = await reader.read()).done; keepAlive()) parts.push(part.value);
    const whole = new Blob(parts);
    const isSound = response.headers.get("Content-Type") === "application/octet-stream";
    return isSound ? await whole.arrayBuffer() : JSON.parse(await whole.text());
  } finally {
    clearTimeout(timer);
  }
}

export async function ask(link, action, message) {
  const began = performance.now();
  try {
    for (let wait = 250; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
      try {
        return await once(link, action, message);
      } catch (error) {
        // An answer is never given up, even if the server's disk is full.
        const canPass = TRY_AGAIN.includes(error.status) || (error.status === 500 && action === "answer");
        if (error instanceof Refused && !canPass) throw error;
      }
      byId("offline").hidden = performance.now() - began < WARN_AFTER_MS;
      await sleep(wait);
    }
  } finally {
    byId("offline").hidden = true;
  }
}
