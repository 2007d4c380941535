// Answers "KIND TIMES" by running that kind of work so many times, about a millisecond each.
const fs = require('fs'), util = require('util');
const fib = (n) => n < 2 ? n : fib(n - 1) + fib(n - 2);
const TREE = Array.from({ length: 150 }, (_, i) => ({ id: i, tags: [`t${i}`, { deep: [i] }] }));
const KINDS = { calls: () => fib(25), library: () => util.inspect(TREE, { depth: 5 }) };

for (let i = 0; i < 300; i++) KINDS.library();
const input = Buffer.alloc(100);
fs.writeSync(1, 'ready\n');
for (let size; (size = fs.readSync(0, input));) {
  const [kind, times] = input.toString('utf8', 0, size).split(' ');
  for (let i = 0; i < +times; i++) KINDS[kind]();
  fs.writeSync(1, 'done\n');
}
