// Spends its CPU time on lines 5 and 6, in hot(), which outer() calls.
function hot(n) {
  let x = 1;
  for (let i = 0; i < n; i++)
    x = ((x << 5) + i) ^
      (x >>> 7);
  return x;
}

function outer(seconds, n) {
  const start = process.cpuUsage();
  let sum = 0;
  while (process.cpuUsage(start).user < seconds * 1e6)
    sum += hot(n);
  return sum;
}

const fs = require("fs");
outer(0.2, 1e5);
fs.writeSync(1, "ready\n");
do {
  if (process.argv[2] === "alone" || fs.readSync(0, Buffer.alloc(64))) {
    outer(0.6, 2e7);
    fs.writeSync(1, "done\n");
  } else {
    break;
  }
} while (process.argv[2] !== "alone");
