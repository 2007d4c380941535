// The TypeScript compiler on its own declarations, under V8's profiler, which writes cpu.json.
const fs = require('fs'), inspector = require('inspector');
const HOME = '/usr/share/nodejs/typescript/lib', ts = require(`${HOME}/typescript.js`);

function job() {
  const program = ts.createProgram([`${HOME}/typescript.d.ts`], { noEmit: true, types: [] });
  ts.getPreEmitDiagnostics(program);
}

const session = new inspector.Session();
session.connect();
session.post('Profiler.enable');
session.post('Profiler.setSamplingInterval', { interval: 1000 });
fs.writeSync(1, 'ready\n');
fs.readSync(0, Buffer.alloc(100));
session.post('Profiler.start');
for (const end = Date.now() + 3000; Date.now() < end;) job();
session.post('Profiler.stop', (_, { profile }) => fs.writeFileSync('cpu.json', JSON.stringify(profile)));
fs.writeSync(1, 'done\n');
fs.readSync(0, Buffer.alloc(100));
