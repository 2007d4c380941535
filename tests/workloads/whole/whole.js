// Scenes for whole stacks. Each line of input names one, and the answer is a share of its time.
const fs = require('fs'), v8 = require('v8'), threads = require('worker_threads');
const library = { exports: {} };
let measured = 0, sink = 0;

function spin() {
  for (let i = 0; i < 100000; i++) sink = (sink + i) % 1009;
}

function callback() {
  spin();
  const start = performance.now();
  library.exports.burn();
  measured += performance.now() - start;
}

function outer() {
  library.exports.relay(callback);
}

function garbage() {
  const profiler = new v8.GCProfiler(), kept = new Array(20000);
  profiler.start();
  for (let i = 0; i < 2000000; i++) kept[i % kept.length] = [i];
  for (const each of profiler.stop().statistics) measured += each.cost / 1000;
}

function compiling() {
  const fresh = new Function('a', `return ${'a * 3 % 7 + '.repeat(100)} ${Math.random()}`);
  for (let i = 0; i < 20000; i++) sink += fresh(i);
}

function cold() {
  for (let i = 0; i < 20000; i++) sink = (sink + i) % 1009;
}

function tiers() {
  spin();
  const start = performance.now();
  cold();
  measured += performance.now() - start;
}

function inWorker() {
  for (const end = Date.now() + 400; Date.now() < end;) spin();
  Atomics.store(threads.workerData, 0, 1);
  Atomics.notify(threads.workerData, 0);
}

function worker() {
  const done = new Int32Array(new SharedArrayBuffer(4));
  new threads.Worker(__filename, { workerData: done }).unref();
  Atomics.wait(done, 0, 0);
}

function main() {
  const scenes = { outer, builtin: callback, garbage, compiling, tiers, worker };
  const input = Buffer.alloc(100);
  process.dlopen(library, process.argv[2]);
  %NeverOptimizeFunction(cold);
  for (let i = 0; i < 200; i++) spin();
  fs.writeSync(1, 'ready\n');
  for (let size; (size = fs.readSync(0, input));) {
    const scene = scenes[input.toString('utf8', 0, size).trim()], began = performance.now();
    measured = 0;
    while (performance.now() < began + 600) scene();
    fs.writeSync(1, `${measured / (performance.now() - began)}\n`);
  }
}

threads.isMainThread ? main() : inWorker();
