// Times the client's own PBKDF2 against @noble/hashes, on the work of an average captcha at the default effort.

import { pbkdf2 as library } from "@noble/hashes/pbkdf2.js";
import { sha256 } from "@noble/hashes/sha2.js";

import { pbkdf2 } from "../src/pbkdf2.js";

const [KEYS, ITERATIONS] = [4096, 123];
/** The best of many short samples, which a busy machine disturbs least. */
const [SAMPLES, KEYS_IN_SAMPLE] = [30, 100];

const [password, salt] = [new Uint8Array(20), new Uint8Array(16)];
const candidates = {
  "src/pbkdf2.ts": () => pbkdf2([0, 0, 0, 0, 0], [0, 0, 0, 0], ITERATIONS),
  "@noble/hashes": () => library(sha256, password, salt, { c: ITERATIONS, dkLen: 32 }),
};

for (const [name, derive] of Object.entries(candidates)) {
  const times = Array.from({ length: SAMPLES }, () => {
    const start = performance.now();
    for (let key = 0; key < KEYS_IN_SAMPLE; key++) derive();
    return performance.now() - start;
  });
  console.log(`${name}: ${Math.round((Math.min(...times) * KEYS) / KEYS_IN_SAMPLE)} ms`);
}
