// The two ways in which a page's sounds are heard.

const LEAD_IN_S = 0.3;

// The listener starts them, and switches between them while they loop.
export function freely({ player, heardAfterS }) {
  const plays = player.buffers.map(() => 0);
  return {
    plays,
    play(index, options) {
      // Starting the playing sound again would put a dip into it.
      if (index === player.playing) return;
      plays[index] += 1;
      player.loop(index, options);
    },
    hasHeard: (index) => player.playedS(index) >= Math.min(heardAfterS, player.buffers[index].duration),
  };
}

// They play by themselves, whole and in order.
export function inTurn({ player }, gapS = 0) {
  let row = [];
  const hasBegun = () => player.voices.length > 0;
  const hasEnded = () => row.length > 0 && row.every((voice) => !voice.isCut && voice.end <= player.now);
  return {
    hasEnded,
    isSounding: () => player.voices.some((voice) => voice.begin <= player.now),
    isCutShort: () => hasBegun() && row.some((voice) => voice.isCut),
    plays: () => player.buffers.map((_, index) => player.voices.filter((voice) => voice.index === index).length),
    start() {
      if (!row.length || row.some((voice) => voice.isCut)) row = player.inTurn([...player.buffers.keys()], LEAD_IN_S, gapS);
    },
  };
}
