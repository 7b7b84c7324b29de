// Makes functions, runs them, and has them collected, so that the next ones get their addresses.
// `inner7` is only ever called by `outer7`, and that by `drive7 % 4`, which is never freed.
// Usage: node --expose-gc replaces.js SECONDS_OF_CPU
const drivers = [
  function drive0(run) {
    return run() ^ 1;
  },
  function drive1(run) {
    return run() ^ 1;
  },
  function drive2(run) {
    return run() ^ 1;
  },
  function drive3(run) {
    return run() ^ 1;
  },
];

function make(n) {
  return new Function(`
    function inner${n}(x) { for (let i = 0; i < 300; i++) x = (Math.imul(x, 31) + i) | 0; return x; }
    return function outer${n}() {
      let x = 0;
      for (let i = 0; i < 30; i++) x = inner${n}(x);
      return x;
    };`)();
}

function round(n) {
  const run = make(n);
  for (let i = 0, count = 20 << n % 7; i < count; i++) drivers[n % 4](run);
}

const end = process.cpuUsage().user + process.argv[2] * 1e6;
for (let n = 1000; process.cpuUsage().user < end; n++) {
  round(n);
  gc();
}
