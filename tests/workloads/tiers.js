// Spends 0.5, 0.3 and 0.2 of its time in three functions, the last on C++, each called by its own.
// Prints the true shares. The tests find lines by the comments that start with @.
'use strict';
const fs = require('fs');
const text = JSON.stringify(Array.from({ length: 2000 }, (_, i) => i / 7));

function hash(count) {
  let x = 1;
  for (let i = 0; i < count; i++) x = (Math.imul(x, 31) + i) ^ (x >>> 7); // @hash
  return x;
}

function sum(count) {
  let x = 0;
  for (let i = 0; i < count; i++) x = (x + i % 13) & 0xffff; // @sum
  return x;
}

function parse(count) {
  let x = 0;
  for (let i = 0; i < count; i += 20000) x += JSON.parse(text).length; // @parse
  return x;
}

let sink = 0;
const spent = { hash: 0, sum: 0, parse: 0 };
const cpu = () => Number(fs.readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[0]);

function timed(work, seconds) {
  const start = cpu();
  while (cpu() - start < seconds * 1e9)
    sink ^= work(3000000); // @timed
  spent[work.name] += cpu() - start;
}

function main() {
  timed(hash, 0.5); // @calls hash
  timed(sum, 0.3); // @calls sum
  timed(parse, 0.2); // @calls parse
}

fs.writeSync(1, 'ready\n');
while (fs.readSync(0, Buffer.alloc(64))) { // @waits
  main();
  fs.writeSync(1, JSON.stringify(spent) + '\n');
}
