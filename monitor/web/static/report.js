// A report's views are packed inside the page.
"use strict";

const LISTED_KEYS = 200;

async function unpack(id) {
  const bytes = Uint8Array.from(atob($(`${id}-data`).textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const source = {
  live: false,

  start() {
    this.whole = unpack("fleet");
  },

  async fleet(search) {
    const whole = await this.whole;
    const keys = whole.fleet.keys.filter(({ key }) => key.toLowerCase().includes(search.toLowerCase()));
    return { ...whole, fleet: { ...whole.fleet, keys: keys.slice(0, LISTED_KEYS), matching: keys.length } };
  },

  async key(key) {
    const rank = (await this.whole).fleet.keys.findIndex((row) => row.key === key);
    if ($(`key-${rank}-data`)) return unpack(`key-${rank}`);
    const tooMany = "Only the most troubled machines of a fleet this large have charts. Replay this one's rows alone to see it.";
    return { key, error: rank < 0 ? "The report has no such machine." : tooMany };
  },

  decorate() {},
  caveat() {},
};
