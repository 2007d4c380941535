// Makes V8 deoptimise. Run with --allow-natives-syntax; each line of input names a scenario.
// The tests find lines by the comments that start with @.
'use strict';
const assert = require('assert');
const fs = require('fs');
const util = require('util');
const vm = require('vm');
const { Worker, isMainThread, workerData } = require('worker_threads');

// Compiles `f` for the first argument, and then hands it the second.
function surprise(f, usual, unusual) {
  %PrepareFunctionForOptimization(f);
  for (let i = 0; i < 3; i++) f(usual);
  %OptimizeFunctionOnNextCall(f);
  f(usual);
  return f(unusual); // @surprise
}

function double(n) {
  return n + n; // @double
}

function price(item) {
  return item.price; // @price
}

function taxed(item) {
  return price(item) * 2; // @taxed
}

function invoice(item) {
  return taxed(item) + 1; // @invoice
}

const shop = { checkout: {} };
shop.checkout.grandTotal = function (list) {
  return list[2]; // @inferred
};

function größe_大(n) {
  return n * 3; // @wide
}

function invalidate(now) {
  if (now) %DeoptimizeFunction(waiting);
}

function waiting(now) {
  invalidate(now); // @waiting
  return 1;
}

// Prints what V8 itself says of its callers.
function backtrace() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.slice(2).filter((site) => !site.isAsync()).map(
    (site) => [site.getFunctionName() ?? '(anonymous)', site.getFileName(), site.getLineNumber()]);
  fs.writeSync(1, JSON.stringify(new Error().stack) + '\n');
  return 0;
}

function weigh(item) {
  return item.weight;
}

function pack(item) {
  return weigh(item) + 1;
}

function descend(depth) {
  if (depth > 0) return descend(depth - 1) + 1;
  %PrepareFunctionForOptimization(weigh);
  return [0].map(() => [0].map(() => surprise(pack, { weight: 1 }, { get weight() { return backtrace(); } })));
}

const compile = (source, options) => vm.runInThisContext(source, options);
const adder = (name) => `(function ${name}(n) { return n + 1; })`;

function churn(count, prefix) {
  for (let i = 0; i < count; i++) {
    const filename = `${prefix}${i}.js`;
    surprise(compile('\n'.repeat(i) + adder(prefix + i), { filename }), 1, 'a');
    if (i % 10 === 0) globalThis.gc?.();
  }
}

const scenarios = {
  known() {
    surprise(double, 1, 'a');
    %PrepareFunctionForOptimization(price);
    %PrepareFunctionForOptimization(taxed);
    surprise(invoice, { price: 1 }, { other: 0, price: 1 }); // @known
    surprise(shop.checkout.grandTotal, [1, 2, 3], [1]);
    surprise(größe_大, 1, 2 ** 30);
    %NeverOptimizeFunction(invalidate);
    surprise(waiting, false, true);
  },
  callers() {
    JSON.stringify({
      toJSON: function serialise() {
        [1].forEach(function each() { surprise(compile(adder('leaf')), 1, 'a'); });
      },
    });
  },
  sources() {
    const sources = {
      crlf: '// a\r\n'.repeat(3000),
      cr: '// ab\r'.repeat(3000),
      separators: '// 大\u2028//\u2029// \u0a0a\u0d0a\r\n'.repeat(3000),
      large: '// a line of a bundle\n'.repeat(200000),
    };
    for (const [name, head] of Object.entries(sources))
      surprise(compile(head + adder(name), { filename: `${name}.js` }), 1, 'a');
    surprise(compile(adder('shifted'), { filename: 'shifted.js', lineOffset: 41 }), 1, 'a');
    const page = `\n\n\n<script>\n${adder('sliced')}</script>`;
    surprise(compile(page.slice(11, -9), { filename: 'sliced.js' }), 1, 'a');
    const locals = Array.from({ length: 80 }, (_, i) => `v${i}`);
    const crowded = `(function crowded(n) { if (n === 0) { return () => [${locals}]; }
      var ${locals}; return n + 1; })`;
    surprise(compile(crowded, { filename: 'crowded.js' }), 1, 'a');
  },
  deep() {
    descend(300);
  },
  churn: () => churn(100, 'f'),
  // Node's own modules, on data whose shapes keep changing.
  library() {
    const makers = [
      (i) => ({ a: i, b: [i, i + 1] }), (i) => [i / 3, `s${i}`], (i) => new Map([[i, { i }]]),
      (i) => ({ [`k${i % 9}`]: new Set([i]), when: new Date(i) }), (i) => Buffer.from(`b${i}`),
    ];
    for (const make of makers) {
      for (let i = 0; i < 3000; i++) {
        util.inspect(make(i));
        assert.deepStrictEqual(make(i), make(i));
      }
    }
  },
  workers: () => Promise.all(['left', 'right'].map((name) => new Promise(
    (ended) => new Worker(__filename, { workerData: name }).on('exit', ended)))),
  // pick(i) calls entry i of a table. Its optimised code inlines the only entry that it has seen.
  wasm() {
    const section = (id, ...bytes) => [id, bytes.length, ...bytes];
    const { pick } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array([
      0, 97, 115, 109, 1, 0, 0, 0,
      ...section(1, 1, 0x60, 1, 0x7f, 1, 0x7f), ...section(3, 3, 0, 0, 0),
      ...section(4, 1, 0x70, 0, 2), ...section(7, 1, 4, ...Buffer.from('pick'), 0, 2),
      ...section(9, 1, 0, 0x41, 0, 0x0b, 2, 0, 1),
      ...section(10, 3, 4, 0, 0x41, 1, 0x0b, 4, 0, 0x41, 2, 0x0b,
        9, 0, 0x20, 0, 0x20, 0, 0x11, 0, 0, 0x0b),
    ]))).exports;
    pick(0);
    eval('%WasmTierUpFunction(pick)'); // node 20 cannot parse this
    pick(1);
  },
  steady() {
    let sum = 0;
    for (let i = 0; i < 200; i++) sum ^= spin(1e6);
    return sum;
  },
};

function spin(count) {
  let hash = 0;
  for (let i = 0; i < count; i++) hash = (Math.imul(hash, 31) + i) | 0;
  return hash;
}

async function serve() {
  const line = Buffer.alloc(64);
  fs.writeSync(1, 'ready\n');
  for (let size; (size = fs.readSync(0, line));) {
    await scenarios[line.toString('latin1', 0, size - 1)]();
    fs.writeSync(1, 'done\n');
  }
}

if (!isMainThread) churn(20, workerData);
else if (process.argv[2]) scenarios[process.argv[2]]();
else serve();
