// WebCrypto is missing where workers often are: in mini programs, and on pages served over plain HTTP.
//
// This is not @noble/hashes because a worker solves the captcha during a race, and the library takes 1.4 times
// as long: 630 ms against 450 ms in Chromium 156, and 740 against 500 in Node 20 (`npm run bench`). A page with
// no bundler would also load 87 KB of it, in place of these 3 KB. A test holds this code to OpenSSL's results.
const PRIMES = [];
for (let n = 2; PRIMES.length < 64; n++) {
    if (PRIMES.every((prime) => n % prime !== 0))
        PRIMES.push(n);
}
const fraction = (root) => ((root % 1) * 2 ** 32) | 0;
const INITIAL = Int32Array.from(PRIMES.slice(0, 8), (prime) => fraction(Math.sqrt(prime)));
const ROUND = Int32Array.from(PRIMES, (prime) => fraction(Math.cbrt(prime)));
const rotate = (word, by) => (word >>> by) | (word << (32 - by));
/* eslint-disable @typescript-eslint/no-non-null-assertion -- every index is within a fixed size */
/** SHA-256's compression of the block in `w[0..16]`, from the state `from`. The result replaces `w[0..8]`. */
function compress(from, w) {
    for (let i = 16; i < 64; i++) {
        const x = w[i - 15];
        const y = w[i - 2];
        const mixed = (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
        w[i] = w[i - 16] + w[i - 7] + mixed;
    }
    // prettier-ignore
    let a = from[0], b = from[1], c = from[2], d = from[3], e = from[4], f = from[5], g = from[6], h = from[7];
    for (let i = 0; i < 64; i++) {
        const t1 = (h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + ROUND[i] + w[i]) | 0;
        const t2 = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
        h = g;
        g = f;
        f = e;
        e = (d + t1) | 0;
        d = c;
        c = b;
        b = a;
        a = (t1 + t2) | 0;
    }
    w[0] = from[0] + a;
    w[1] = from[1] + b;
    w[2] = from[2] + c;
    w[3] = from[3] + d;
    w[4] = from[4] + e;
    w[5] = from[5] + f;
    w[6] = from[6] + g;
    w[7] = from[7] + h;
}
/** PBKDF2-HMAC-SHA-256 in 32-bit words: a key of 8, from a password of up to 16 and a salt of up to 12. */
export function pbkdf2(password, salt, iterations) {
    const w = new Int32Array(64);
    const keyed = (pad) => {
        for (let i = 0; i < 16; i++)
            w[i] = (password[i] ?? 0) ^ pad;
        compress(INITIAL, w);
        return w.slice(0, 8);
    };
    const inner = keyed(0x36363636);
    const outer = keyed(0x5c5c5c5c);
    const finish = (from, words) => {
        w[words] = 1 << 31;
        for (let i = words + 1; i < 15; i++)
            w[i] = 0;
        w[15] = (16 + words) * 32;
        compress(from, w);
    };
    const key = new Int32Array(8);
    w.set([...salt, 1]);
    for (let round = 0; round < iterations; round++) {
        finish(inner, round === 0 ? salt.length + 1 : 8);
        finish(outer, 8);
        for (let i = 0; i < 8; i++)
            key[i] ^= w[i];
    }
    return key;
}
